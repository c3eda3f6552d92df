"""Tests whose tasks run on two nodes of a real Slurm."""

import pytest

from tests.slurm.conftest import WHERE, before_first_task, on_slurm, running_cluster
from tests.support.service import until

TWO_NODES = ["--partition=gpu", "--nodes=2"]
SECOND_FAILS = '[ "$SLURM_PROCID" = 1 ] || exec sleep 600; echo "ValueError: no peer"; exit 4'


@pytest.fixture(autouse=True)
def slurm():
    """A cluster for each test, so that what is left of a broken job cannot reach the next."""
    yield from running_cluster(2)


def test_a_test_can_span_nodes(trials):
    assert sorted(trials.output("true", test=WHERE, gpus=1, **on_slurm(test=TWO_NODES))) == ["gpu1 <0>", "gpu2 <0>"]


def test_one_task_fails_the_test_though_another_starts_late_and_the_limit_passes(trials, tmp_path):
    late = on_slurm(test=[*TWO_NODES, before_first_task(tmp_path, "sleep 0.5")])
    result = trials.run(None, test=SECOND_FAILS, gpus=1, test_seconds=4, **late)
    assert result.trouble is None and result.nodes.test == ("gpu1", "gpu2")
    [run] = result.runs
    assert (run.exit_code, run.diagnosis.key.error) == (4, "ValueError: no peer")
    assert result.gpu_seconds == pytest.approx(2 * run.seconds)


def test_a_failed_tasks_output_is_whole_and_the_ending_of_the_others_is_not_in_it(trials):
    waits = "trap 'echo RuntimeError: terminated' TERM; sleep 600 & wait"
    test = f'if [ "$SLURM_PROCID" = 0 ]; then {waits}; else seq 100000; echo "ValueError: no peer"; exit 4; fi'
    [run] = trials.run(None, test=test, **on_slurm(test=TWO_NODES)).runs
    assert run.exit_code == 4 and "100000\nValueError: no peer\n" in trials.log and "terminated" not in trials.log


@pytest.mark.parametrize("test", [SECOND_FAILS, "sleep 600"], ids=["fails", "hangs"])
def test_a_task_whose_peer_never_starts_is_no_evidence(trials, tmp_path, test):
    stuck = on_slurm(test=[*TWO_NODES, before_first_task(tmp_path, "exec sleep 600")])
    result = trials.run(None, test=test, test_seconds=1, **stuck)
    assert (result.runs, result.trouble.kind) == ((), "lost") and "1 of 2 tasks started" in result.trouble.reason


def test_a_task_that_fails_after_its_peers_node_is_lost_is_no_evidence(trials, slurm, tmp_path):
    test = f"echo testing; until [ -e {tmp_path}/go ]; do sleep 0.1; done; echo 'ValueError: no peer'; exit 4"
    with trials.running(None, test=test, **on_slurm(test=TWO_NODES)) as future:
        until(lambda: trials.log.splitlines().count("testing") == 2)
        slurm.kill("gpu1")
        (tmp_path / "go").touch()
        result = future.result()
    assert (result.runs, result.trouble.kind) == ((), "lost")
