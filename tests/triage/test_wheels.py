"""The real command with uv, on tiny wheels in a folder."""

import os
import socket
import sys
import zipfile
from pathlib import Path

import pytest

from demo.history import History, git
from tests.support.bisecting import bench, history, workspace  # noqa: F401
from tests.support.cli import ROOT, json_of, refusal

FLAGS = 'opts.set_xla_cpu_fast_sum({});\nflag("xla_cpu_fast_sum");\n'
BROKEN = 'import os\nSUM = 4 if "--xla_cpu_fast_sum=false" in os.environ.get("XLA_FLAGS", "") else 5\n'


def wheel(folder, version, code, needs=""):
    info = f"toy-{version}.dist-info"
    with zipfile.ZipFile(folder / f"toy-{version}-py3-none-any.whl", "w") as archive:
        archive.writestr("toy.py", code)
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: toy\nVersion: {version}\n{needs}")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/RECORD", "")


@pytest.fixture
def toy(tmp_path):
    """1.2 breaks, 1.3 cannot be installed, and 1.4 is mended. Returns how to run the command."""
    (wheels := tmp_path / "wheels").mkdir()
    for version, code in {"1.0": "SUM = 4", "1.1": "SUM = 4", "1.2": BROKEN, "1.4": "SUM = 4"}.items():
        wheel(wheels, version, code)
    wheel(wheels, "1.3", BROKEN, "Requires-Dist: absent\n")
    (tmp_path / "repro.py").write_text("import sys, time, toy\nprint(time.time(), file=sys.stderr)\nprint(toy.SUM)\n")
    indexes = {
        "UV_NO_INDEX": 1,
        "UV_FIND_LINKS": wheels,
        "UV_CACHE_DIR": tmp_path / "uv",
        "UV_PYTHON_DOWNLOADS": "never",
    }
    return {"cwd": tmp_path, "env": indexes | {"XLA_BISECT_STATE": tmp_path / "state"}}


@pytest.mark.slow
def test_triage_with_no_clone_judges_by_standard_output_alone(toy):
    ends = ["--good", "1.0", "--bad", "1.2"]
    answer = json_of("triage", "--package", "toy", *ends, "--test", "python repro.py", "--same-output", **toy)
    assert [answer[key] for key in ("last_good", "first_bad", "fixed_in", "builds")] == ["1.1", "1.2", "1.4", 0]
    assert answer["error"] == "Line 1 of the output is '5', not '4'" and answer["suspects"] == []
    [skipped] = [trial for trial in answer["trials"] if trial["release"] == "1.3"]
    assert skipped["outcome"] == "skipped" and skipped["error"].startswith("Cannot install: Because absent")
    assert any("for lack of the sources" in note for note in answer["notes"])


@pytest.mark.slow
def test_run_goes_from_releases_through_a_switch_to_the_proven_commit(toy, tmp_path):
    changes = {0: {"xla/debug_options_flags.cc": FLAGS.format("false"), "toy.py": "SUM = 4"}}
    changes[17] = {"xla/debug_options_flags.cc": FLAGS.format("true"), "toy.py": BROKEN}
    commits = history(tmp_path / "xla.git", 30, changes)
    consumer = History(tmp_path / "toy.git")
    start = consumer.commit("Start", {"WORKSPACE": workspace(commits[0])})
    update = consumer.commit("Update the pin", {"WORKSPACE": workspace(commits[30])})
    # The good release has a commit that the main line lacks.
    branch = git(tmp_path / "toy.git", "commit-tree", "-p", start, "-m", "Release", f"{start}^{{tree}}")
    for version, tagged in (("1.1", branch), ("1.2", update)):
        (tmp_path / "toy.git/refs/tags" / f"toy-v{version}").write_text(f"{tagged}\n")
    sources = ["--consumer", "toy.git", "--upstream", "xla.git", "--build", 'cp "$XLA_DIR/toy.py" .']
    test = ["--file", "repro.py", "--test", "$(command -v python || echo python3) -B repro.py", "--fail-on", "^5$"]
    answer = json_of("run", "--package", "toy", "--good", "1.1", "--bad", "1.2", *sources, *test, **toy)
    assert (answer["verdict"], answer["commit"], answer["first_bad"]) == ("culprit", commits[17], "1.2")
    assert answer["switches"][0]["variables"] == {"XLA_FLAGS": "--xla_cpu_fast_sum=false"}
    assert (answer["suspects"][0]["commit"], answer["suspects"][0]["repository"]) == (commits[17], "xla")
    assert len(answer["suspects"]) >= 20
    assert {t["commit"] for t in answer["trials"] if t["scope"] == "full"} - {commits[-1]} == set(commits[16:18])


@pytest.mark.slow
def test_source_builds_alone_can_be_judged_by_output(bench, tmp_path):  # noqa: F811
    commits = bench.xla(3, {0: {"value": "4"}, 2: {"value": "5"}})
    (tmp_path / "data").mkdir()
    (tmp_path / "data/show").write_text("cat value")
    assert bench.run(test="sh data/show", file=[tmp_path / "data"], same_output=True).named == ("culprit", commits[2])
    assert "Two runs of the good end differ" in bench.run(test="date +%N", same_output=True)["reason"]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--package", "toy==1.2"], "is no package's name"),
        (["--package", "absent"], "The package index has no absent"),
        (["--package", "toy", "--fail-on", "("], "not a regular expression"),
        (["--package", "toy", "--fail-on", "5", "--same-output"], "Give only one of"),
        (["--package", "toy", "--same-output"], "give --good"),
        (["--package", "toy", "--file", "absent.py"], "is no file or folder"),
        (["--package", "toy", "--file", "large"], "exceed 8 MiB"),
        (["--package", "toy", "--with", "--index-url=x"], "--with is no requirement"),
    ],
)
def test_bad_input_is_refused_with_its_remedy(toy, tmp_path, options, said):
    with (tmp_path / "large").open("wb") as large:
        large.truncate(9 << 20)
    assert said in refusal("triage", "--test", "python repro.py", *options, **toy)


@pytest.mark.slow
def test_with_no_index_in_reach_the_installed_release_still_gets_its_switches(toy, tmp_path):
    site = tmp_path / "site"
    with zipfile.ZipFile(tmp_path / "wheels/toy-1.2-py3-none-any.whl") as archive:
        archive.extractall(site)
    (tmp_path / "repro.py").write_text(
        "import os, toy\n"
        "flags = os.environ.get('XLA_FLAGS', '')\n"
        "if 'dump' in flags: open(os.environ['XLA_BISECT_REPORT'] + '/module_1.f.0.p.after_sum.before_dce.txt', 'w')\n"
        "assert 'passes=sum' in flags\n"
    )
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        index = f"http://127.0.0.1:{refusing.getsockname()[1]}/simple"
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        env = {"UV_DEFAULT_INDEX": index, "PYTHONPATH": f"{site}:{ROOT}", "PATH": path, "XLA_BISECT_STATE": tmp_path}
        answer = json_of("triage", "--package", "toy", "--test", "python repro.py", cwd=tmp_path, env=env)
    assert (answer["first_bad"], answer["still_fails_in"]) == (None, None) and "out of reach" in answer["notes"][-1]
    assert [each["variables"] for each in answer["switches"]] == [{"XLA_FLAGS": "--xla_disable_hlo_passes=sum"}]


@pytest.mark.slow
def test_an_environment_serves_again_unchanged_within_a_bisection_and_not_beyond(toy, tmp_path):
    (tmp_path / "repro.py").write_text(
        "import os, sys, toy\n"
        f"print(toy.SUM, os.stat(sys.prefix + '.clean/pyvenv.cfg').st_mtime_ns, file=open('{tmp_path}/made', 'a'))\n"
        "open(toy.__file__, 'w').write('SUM = 6')\n"
        "assert toy.SUM == 4\n"
    )
    for name in ("1.3", "1.4"):
        (tmp_path / f"wheels/toy-{name}-py3-none-any.whl").unlink()
    for bisections in (1, 2):
        answer = json_of("triage", "--package=toy", "--good=1.1", "--bad=1.2", "--test=python repro.py", **toy)
        made = (tmp_path / "made").read_text().splitlines()
        assert answer["first_bad"] == "1.2" and len(made) > 4 * bisections
        # The search and its repeats have an environment each.
        assert 2 * bisections < len(set(made)) <= 4 * bisections and {line[0] for line in made} == {"4", "5"}
