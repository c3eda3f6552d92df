"""Single trials on a real Slurm."""

import subprocess
import time

import pytest

from tests.slurm.conftest import on_slurm
from tests.support.service import until
from workers.trial import Nodes

WHERE = 'echo "$SLURMD_NODENAME <$CUDA_VISIBLE_DEVICES>"'


@pytest.fixture(autouse=True)
def slurm(three_nodes):
    three_nodes.wait_until_idle()
    yield three_nodes
    until(lambda: not three_nodes.jobs())


def task_prolog(folder, script):
    """The option of `srun` that runs the script before each task's command."""
    (prolog := folder / "prolog").write_text(f"#!/bin/sh\n{script}\n")
    prolog.chmod(0o755)
    return f"--task-prolog={prolog}"


def suspend_and_resume(slurm, seconds=0):
    slurm.ask("scontrol", "suspend", *slurm.jobs("%i"))
    time.sleep(seconds)
    slurm.ask("scontrol", "resume", *slurm.jobs("%i"))


def restart_node(slurm):
    slurm.kill("cpu1")
    slurm.start_node("cpu1")


def test_only_the_test_asks_for_a_gpu(trials):
    lines = trials.output(WHERE, test=WHERE, gpus=1, runs=2, on_nodes=Nodes(test=("gpu2",)), **on_slurm())
    assert lines == ["cpu1 <>", "gpu2 <0>", "gpu2 <0>"]


@pytest.mark.quick
def test_a_failure_is_the_commands_own(trials):
    result = trials.run("true", test="echo 'RuntimeError: wrong sum' >&2; exit 3", gpus=1, **on_slurm())
    [run] = result.runs
    assert (run.exit_code, run.diagnosis.key.error) == (3, "RuntimeError: wrong sum")
    assert result.nodes == Nodes(build=("cpu1",), test=("gpu1",)) and "srun" not in trials.log
    assert result.gpu_seconds == pytest.approx(run.seconds)


def test_variables_stay_text_and_do_not_reach_srun(trials):
    variables = {"TEXT": "$(id) 'a', \"b\"\nc", "SLURM_PARTITION": "nonesuch"}
    assert trials.output('echo "$TEXT"', variables=variables, **on_slurm()) == ["$(id) 'a', \"b\"", "c"]


def test_a_test_can_span_nodes_and_fails_when_one_task_does(trials):
    wide = on_slurm(test=["--partition=gpu", "--nodes=2"])
    assert sorted(trials.output("true", test=WHERE, gpus=1, **wide)) == ["gpu1 <0>", "gpu2 <0>"]
    one_fails = '[ "$SLURM_PROCID" = 1 ] || exec sleep 600; echo "ValueError: no peer"; exit 4'
    result = trials.run("true", test=one_fails, gpus=1, **wide)
    assert result.trouble is None and result.nodes.test == ("gpu1", "gpu2")
    [run] = result.runs
    assert (run.exit_code, run.diagnosis.key.error) == (4, "ValueError: no peer")
    assert result.gpu_seconds == pytest.approx(2 * run.seconds)


@pytest.mark.parametrize("nodes", [1, 2])
def test_a_failed_tasks_output_is_whole(trials, nodes):
    last_fails = f'[ "$SLURM_PROCID" = {nodes - 1} ] || exec sleep 600; seq 100000; echo "ValueError: no peer"; exit 4'
    [run] = trials.run(None, test=last_fails, **on_slurm(test=["--partition=gpu", f"--nodes={nodes}"])).runs
    assert run.exit_code == 4 and "100000\nValueError: no peer\n" in trials.log


def test_a_task_that_fails_in_time_is_no_hang_though_another_outlives_the_limit(trials):
    one_fails = '[ "$SLURM_PROCID" = 1 ] || exec sleep 600; exit 4'
    # Slurm must leave the other task running, or the job could end before the limit is noticed.
    wide = on_slurm(test=["--partition=gpu", "--nodes=2", "--kill-on-bad-exit=0"])
    [run] = trials.run(None, test=one_fails, test_seconds=3, **wide).runs
    assert run.exit_code == 4


@pytest.mark.parametrize("test", ["true", "sleep 600"])
def test_a_timeout_is_no_evidence_if_a_task_never_started(trials, tmp_path, test):
    second_hangs = task_prolog(tmp_path, '[ "$SLURM_PROCID" = 0 ] || exec sleep 600')
    wide = on_slurm(test=["--partition=gpu", "--nodes=2", second_hangs])
    with trials.running(None, test=test, test_seconds=1, **wide) as future:
        result = future.result(60)
    assert (result.runs, result.trouble.kind) == ((), "lost") and "only 1 of 2 tasks started" in result.trouble.reason


def test_the_queue_shows_and_counts_against_no_limit(trials, slurm, monkeypatch):
    monkeypatch.setenv("SQUEUE_PARTITION", "gpu")
    blocker = ["srun", "--partition=cpu", "--exclusive", "--chdir=/", "sh", "-c", "echo here; read -r _"]
    with subprocess.Popen(blocker, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        with trials.running("true", build_seconds=0.9, **on_slurm()) as future:
            until(lambda: trials.slot.status.waiting == "in Slurm's queue (Resources)")
            other.stdin.close()
            result = future.result()
    assert (result.trouble, result.build.exit_code, trials.slot.status.waiting) == (None, 0, None)
    assert result.waited_seconds > 0.9


def test_logs_stream_and_a_cancel_empties_the_queue(trials, slurm):
    with trials.running("echo compiling; sleep 600", **on_slurm()) as future:
        until(lambda: "compiling" in trials.log)
    assert future.result().trouble.kind == "cancelled" and slurm.jobs() == []


def test_a_test_that_hangs_has_failed(trials):
    result = trials.run(None, test="trap '' TERM; sleep 600", test_seconds=0.5, **on_slurm())
    assert result.trouble is None and result.runs[0].diagnosis.key.kind == "timeout"


def test_a_daemon_does_not_hold_up_its_step(trials):
    assert trials.output("setsid sleep 600 & echo built", **on_slurm()) == ["built"]


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (lambda slurm: slurm.preempt("gpu1"), "it was pre-empted"),
        (lambda slurm: slurm.ask("scancel", "--partition=gpu"), "it was cancelled"),
    ],
    ids=["pre-empted", "cancelled by the administrator"],
)
@pytest.mark.parametrize("on_signal", ["exit 0", "exit 1"])
def test_a_job_that_slurm_ends_is_no_evidence(trials, slurm, fault, words, on_signal):
    test = f"trap '{on_signal}' TERM; echo testing; sleep 600 & wait"
    with trials.running(None, test=test, gpus=1, **on_slurm()) as future:
        until(lambda: "testing" in trials.log)
        fault(slurm)
        result = future.result()
    assert (result.runs, result.trouble.kind) == ((), "lost") and words in result.trouble.reason


def test_a_job_that_is_cancelled_in_the_queue_is_lost_and_not_blamed_on_the_set_up(trials, slurm):
    with trials.running("true", **on_slurm(build=["--partition=cpu", "--begin=now+600"])) as future:
        slurm.ask("scancel", *until(lambda: slurm.jobs("%i")))
        trouble = future.result().trouble
    assert trouble.kind == "lost" and "before it started" in trouble.reason


def test_the_clusters_memory_limit_is_no_evidence(trials):
    hog = "x=$(head -c 50000000 /dev/zero | tr '\\0' x); sleep 600"
    trouble = trials.run(hog, **on_slurm(build=["--partition=cpu", "--mem=20"])).trouble
    assert trouble.kind == "infrastructure" and "raise --mem in `slurm.build`" in trouble.reason


def test_the_clusters_time_limit_is_no_evidence(trials, slurm):
    with trials.running("echo compiling; sleep 600", **on_slurm()) as future:
        until(lambda: "compiling" in trials.log)
        slurm.ask("scontrol", "update", f"JobId={slurm.jobs('%i')[0]}", "EndTime=now+1")
        trouble = future.result().trouble
    assert trouble.kind == "infrastructure" and "raise --time in `slurm.build`" in trouble.reason


def test_a_failure_after_a_suspension_is_no_evidence(trials, slurm, tmp_path):
    test = f"echo testing; until [ -e {tmp_path}/go ]; do sleep 0.1; done; sleep 2; echo 'TimeoutError: peer'; exit 1"
    with trials.running(None, test=test, **on_slurm()) as future:
        until(lambda: "testing" in trials.log)
        suspend_and_resume(slurm, seconds=3)
        (tmp_path / "go").touch()
        result = future.result()
    assert (result.runs, result.trouble.kind) == ((), "lost") and "suspended" in result.trouble.reason


def test_a_lost_node_is_no_hang_and_is_not_waited_for(trials, slurm):
    on_first = {"gpus": 1, "on_nodes": Nodes(test=("gpu1",)), **on_slurm()}
    with trials.running(None, test="echo testing; sleep 600", test_seconds=3, **on_first) as future:
        until(lambda: "testing" in trials.log)
        slurm.kill("gpu1")
        result = future.result()
    assert (result.runs, result.trouble.kind) == ((), "lost")
    assert "Lost the job on gpu1" in result.trouble.reason
    assert trials.run(None, test="true", **on_first).nodes.test == ("gpu2",)
    slurm.start_node("gpu1")


def test_a_job_that_a_crashed_controller_brings_back_gives_up_its_gpu(trials, slurm, tmp_path, monkeypatch):
    monkeypatch.setattr("workers.system.slurm._SAVED_SECONDS", 2)
    on_first = {"gpus": 1, **on_slurm(test=["--partition=gpu", "--nodelist=gpu1"])}
    saved = slurm.folder / "controller/job_state"
    with trials.running(None, test=f"until [ -e {tmp_path}/go ]; do sleep 0.1; done", **on_first) as future:
        [name] = until(lambda: trials.slot.status.waiting is None and slurm.jobs("%j"))
        until(lambda: slurm.jobs("%T") == ["RUNNING"] and name.encode() in saved.read_bytes())
        while_running = saved.read_bytes()
        (tmp_path / "go").touch()
        assert future.result().runs[0].exit_code == 0
    slurm.kill("controller")
    saved.write_bytes(while_running)
    slurm.start_controller()
    assert until(lambda: slurm.jobs("%j")) == [name]
    assert trials.run(None, test="true", **on_first).nodes.test == ("gpu1",)
    assert name not in slurm.jobs("%j")


def test_a_waiting_job_that_a_crashed_controller_forgets_is_not_waited_for(trials, slurm, monkeypatch):
    monkeypatch.setattr("workers.executors.slurm.job._GONE_SECONDS", 2)
    with trials.running("true", **on_slurm(build=["--begin=now+1hour"])) as future:
        until(lambda: "in Slurm's queue" in (trials.slot.status.waiting or ""))
        slurm.kill("controller")
        for saved in slurm.folder.glob("controller/job_state*"):
            saved.unlink()
        slurm.start_controller()
        result = future.result()
    assert (result.build, result.trouble.kind) == (None, "lost")
    assert "Lost the job before it started (the job is over" in result.trouble.reason


@pytest.fixture
def slow_start(tmp_path):
    """The fields of a trial whose build job makes the file `starting`, and then hangs before its command."""
    return on_slurm(build=[task_prolog(tmp_path, f"touch {tmp_path}/starting; exec sleep 600")])


def test_a_job_that_hangs_before_its_command_starts_is_given_up(trials, slow_start, monkeypatch):
    monkeypatch.setattr("workers.executors.slurm.job._START_SECONDS", 2)
    result = trials.run("true", build_seconds=1, **slow_start)
    assert (result.build, result.trouble.kind) == (None, "lost")
    assert "the job is running, and no task has started" in result.trouble.reason


@pytest.mark.parametrize(("fault", "words"), [(suspend_and_resume, "suspended"), (restart_node, "restarted")])
def test_a_start_that_was_disturbed_is_not_waited_for(trials, slurm, slow_start, tmp_path, monkeypatch, fault, words):
    monkeypatch.setattr("workers.executors.slurm.job._GONE_SECONDS", 2)
    monkeypatch.setenv("SLURM_TIME_FORMAT", "relative")
    with trials.running("true", **slow_start) as future:
        until((tmp_path / "starting").exists)
        fault(slurm)
        result = future.result(60)
    assert (result.build, result.trouble.kind) == (None, "lost") and words in result.trouble.reason


def test_a_task_that_stays_stopped_after_a_suspension_is_not_waited_for(trials, slurm):
    with trials.running(None, test="echo testing; while :; do kill -STOP 0; done", **on_slurm()) as future:
        until(lambda: "testing" in trials.log)
        suspend_and_resume(slurm)
        result = future.result()
    assert (result.runs, result.trouble.kind) == ((), "lost") and "suspended" in result.trouble.reason


def test_odd_nodes_are_avoided_unless_there_are_no_others(trials):
    result = trials.run("true", test="true", avoided_nodes=("cpu1", "gpu1"), **on_slurm())
    assert result.nodes == Nodes(build=("cpu1",), test=("gpu2",))


@pytest.mark.parametrize(
    ("step", "option", "words"),
    [
        ("test", "--partition=nonesuch", "Invalid partition name specified"),
        ("test", "--bogus", "unrecognized option '--bogus'"),
        ("test", "--partition=cpu", "Requested node configuration is not available"),
        ("build", "--time=700", "PartitionTimeLimit"),
    ],
)
def test_a_refused_option_stops_the_trial_before_it_builds(trials, step, option, words):
    result = trials.run("true", test="true", gpus=1, **on_slurm(**{step: [option]}))
    assert (result.build, result.trouble.kind) == (None, "setup")
    assert words in result.trouble.reason and f"`slurm.{step}`" in result.trouble.reason


def test_inside_a_job_it_submits_jobs_of_its_own(trials, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_ID", "4711")
    monkeypatch.setenv("SLURM_NTASKS", "2")
    assert trials.output(WHERE, **on_slurm()) == ["cpu1 <>"]
