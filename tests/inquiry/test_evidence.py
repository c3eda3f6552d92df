"""What the output of a real step is worth: skipped tests, hangs, and commands that do not work."""

import sys

import pytest

from tests.support.bisecting import TARGET

CHECK = "F0101 00:00:00.000000 1 nccl_thunk.cc:7] Check failed: comm != nullptr"
PASSING = "def test_dot():\n    pass\n"


def test_a_test_that_pytest_skips_is_no_pass(trials):
    skipping = "import pytest\n@pytest.mark.skip\n" + PASSING
    run = f"printf '%s' \"$CODE\" > t.py; {sys.executable} -m pytest -v -p no:cacheprovider t.py"
    variables = {"CODE": skipping, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    [skipped] = trials.run(None, test=run, variables=variables).runs
    [passed] = trials.run(None, test=run, variables=variables | {"CODE": PASSING}).runs
    assert (skipped.exit_code, bool(skipped.untested), passed.exit_code, passed.untested) == (0, True, 0, None)


@pytest.mark.parametrize("step", ["build", "test"])
@pytest.mark.slow
def test_the_sought_error_before_a_hang_is_the_target(bench, step):
    commits = bench.xla(1, {1: {"hang": ""}})
    repo = {step: f"[ ! -e hang ] || {{ echo '{CHECK}'; sleep 60; }}", f"{step}_minutes": 0.008}
    answer = bench.run(log=CHECK, repo=repo)
    assert (answer.named, answer["error"]) == (("culprit", commits[1]), CHECK)


@pytest.mark.parametrize("mode", ["culprit", "verify"])
def test_a_script_that_does_not_exist_is_a_fault_of_the_set_up(bench, mode):
    commits = bench.xla(2)
    more = {"revision": commits[2]} if mode == "verify" else None
    answer = bench.run(mode, test=f"{sys.executable} -I /no/such/repro.py", more=more)
    assert answer.bisection.verdict.setup_error and "/no/such/repro.py" in answer["reason"]


@pytest.mark.parametrize(
    ("script", "verdict"),
    [("", "inconclusive"), ("cat number; ", "already_broken"), ('[ "$XLA_COMMIT" ] && ', "already_broken")],
)
def test_commands_that_never_look_at_xla_are_told_so(bench, tmp_path, script, verdict):
    bench.xla(2)
    (repro := tmp_path / "repro.sh").write_text(f'{script}echo "{TARGET}"; exit 1')
    answer = bench.run(test=f"sh {repro}")
    assert answer["verdict"] == verdict
    assert ("never looked at the XLA under trial" in answer.text) == (verdict == "inconclusive")


@pytest.mark.parametrize(
    ("took", "limit", "reused"), [(2.01, 60, False), (2.01, 2, True), (1, 60, True), (1, 0.9, False)]
)
def test_a_stored_run_answers_only_where_the_time_limit_would_give_the_same(trials, shell_image, took, limit, reused):
    first = trials.run("true", test="true", image=shell_image, test_seconds=2)
    run = first.runs[0].but(seconds=took, exit_code=137 * (took > 2))
    trials.stored[first.reuse_key] = first.but(runs=(run,), reused_from="earlier")
    again = trials.run("true", test="true", image=shell_image, test_seconds=limit, reuse=True)
    assert (again.reused_from == "earlier") == reused
