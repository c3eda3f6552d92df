"""The README's own example, on the real wheels of jax that .ci/install keeps."""

import os

import pytest

from tests.support.cli import ROOT, json_of
from tests.support.images import TOOLS, require

WANTED = os.environ.get("CI") == "true" or os.environ.get("TEST_WHEELS") == "1"


@pytest.mark.skipif(not WANTED, reason="it runs jax some thirty times; set TEST_WHEELS=1")
def test_a_real_regression_gets_its_releases_and_its_workaround(tmp_path):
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
