"""The README's own example, on the real wheels of jax that .ci/install keeps."""

import subprocess
import sys

import pytest
import uv

from tests.support.cli import ROOT, json_of, xla_bisect
from tests.support.images import TOOLS, require


@pytest.mark.slow
def test_a_real_regression_goes_from_a_script_to_a_report(tmp_path):
    require((wheels := TOOLS / "jax-wheels").is_dir(), "the wheels of jax are missing; run .ci/install")
    answer = json_of(
        *("triage", "--package", "jax", "--good", "0.4.31", "--bad", "0.4.33", "--state", tmp_path),
        *("--file", ROOT / "demo/wide_sort.py", "--test", "python wide_sort.py"),
        env={"UV_NO_INDEX": 1, "UV_FIND_LINKS": wheels},
    )
    assert [answer[key] for key in ("last_good", "first_bad", "fixed_in")] == ["0.4.31", "0.4.33", "0.4.34"]
    best = answer["switches"][0]
    assert (best["variables"], best["reproduces"]) == ({"XLA_FLAGS": "--xla_cpu_use_thunk_runtime=false"}, True)
    assert (answer["backend"], answer["builds"], answer["suspects"]) == ("cpu", 0, [])
    assert (answer["side"], answer["constraint"]) == ("xla", "jax!=0.4.33")
    assert answer["reproducer"]["instructions"] <= 20

    issue = tmp_path / "issue"
    assert xla_bisect("report", answer["id"], "--to", issue, "--state", tmp_path).returncode == 0
    texts = {path.name: path.read_text() for path in issue.iterdir()}
    assert texts.keys() == {"report.md", "module.mlir", "repro.py"} and "stablehlo.sort" in texts["module.mlir"]
    assert not [name for name, text in texts.items() if "wide_sort" in text or str(tmp_path) in text]
    for release, passes in (("0.4.31", True), ("0.4.33", False)):
        only_jax = ["--no-project", "--isolated", "--no-index", "--find-links", wheels, "--python", sys.executable]
        command = [uv.find_uv_bin(), "run", *only_jax, "--with", f"jax=={release}", "repro.py"]
        done = subprocess.run(command, cwd=issue, capture_output=True, text=True)
        assert (done.returncode == 0, "sort" in done.stderr.lower()) == (passes, not passes), done.stderr
