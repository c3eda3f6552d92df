"""A build that misbehaves says nothing about its commit, and leaves nothing running."""

import subprocess

import pytest

from benchmarks.chaos_audit import containers_of
from benchmarks.chaos_surroundings import filled
from tests.support.service import until
from tests.support.trials import is_over, left_behind, open_trials
from workers.host.disk_space import is_full, make_room
from workers.run.steps import DISK_FULL

WAIT_FOR_GO = 'echo started; until [ -e "$XLA_BISECT_OUT/go" ]; do sleep 0.05; done'


@pytest.fixture(params=["local", pytest.param("container", marks=pytest.mark.slow)])
def where(request):
    return {"image": request.getfixturevalue("shell_image"), "network": False} if request.param == "container" else {}


def test_a_build_that_hangs_is_stopped(trials, where):
    with trials.running("trap '' TERM; sleep 600", build_seconds=0.2, **where) as future:
        trouble = future.result(60).trouble
    assert trouble.kind == "limit" and "build_minutes" in trouble.reason
    assert left_behind(trials.slot.state) == []


def test_a_test_that_hangs_is_a_failure(trials):
    result = trials.run("true", test="sleep 600", test_seconds=0.2)
    assert (result.trouble, result.runs[0].diagnosis.key.kind) == (None, "timeout")


def test_a_build_that_prints_without_end_is_stopped(trials, where):
    trouble = trials.run("while :; do seq 20000; done", log_bytes=2 << 20, build_seconds=30, **where).trouble
    assert trouble.kind == "limit" and "log_mb" in trouble.reason
    assert len(trials.log) < 2 << 20 and not trials.last.log.step_file.exists()
    assert left_behind(trials.slot.state) == []


def test_children_end_with_the_trial_even_in_a_session_of_their_own(trials, where):
    build = "sleep 600 & setsid sh -c 'touch away; sleep 600' & until [ -e away ]; do sleep 0.01; done"
    trials.output(build, **where)
    until(lambda: not left_behind(trials.slot.state), 20)


def test_a_child_that_also_clears_its_environment_ends_too(trials, tmp_path):
    daemon = f"setsid env -i sh -c 'echo $$ > {tmp_path}/new; mv {tmp_path}/new {tmp_path}/pid; exec sleep 60'"
    with subprocess.Popen(["sleep", "600"]) as bystander:
        trials.output(f"({daemon} >/dev/null 2>&1 &); until [ -e {tmp_path}/pid ]; do sleep 0.01; done")
        spared = bystander.poll() is None
        bystander.kill()
    until(lambda: is_over(int((tmp_path / "pid").read_text())), 20)
    assert spared


def test_a_cancelled_build_is_stopped(trials, where):
    with trials.running("echo started; sleep 600", build_seconds=60, **where) as future:
        until(lambda: "started" in trials.log)
    assert future.result().trouble.kind == "cancelled" and left_behind(trials.slot.state) == []


def test_a_container_out_of_memory_is_no_evidence(tmp_path, upstream, shell_image):
    with open_trials(tmp_path / "state", upstream, memory_gb=1 / 16) as trials:
        trouble = trials.run(
            "dd if=/dev/zero of=/dev/null bs=500M count=1 || exit 1", image=shell_image, network=False
        ).trouble
    assert trouble.kind == "infrastructure" and "worker.memory_gb" in trouble.reason


def test_a_container_killed_from_outside_is_no_evidence(trials, shell_image, docker_client):
    with trials.running(WAIT_FOR_GO, image=shell_image, network=False) as future:
        until(lambda: "started" in trials.log)
        docker_client.api.kill(*containers_of([trials.slot.state]))
        assert future.result().trouble.kind == "infrastructure"


def test_a_container_lost_with_the_engine_cannot_touch_the_next_checkout(trials, shell_image, engine):
    with trials.running("echo started; while :; do echo lost > version; done", image=shell_image) as future:
        until(lambda: "started" in trials.log)
        with engine.cut():
            assert "Cannot reach the Docker engine" in future.result().trouble.reason
    assert containers_of([trials.slot.state])
    assert trials.output("cat version", at=1, image=shell_image, network=False) == ["1"]
    assert left_behind(trials.slot.state) == []


def test_a_slot_removes_a_lost_container_when_it_closes(tmp_path, upstream, shell_image, engine):
    with open_trials(tmp_path / "state", upstream) as trials, trials.running(WAIT_FOR_GO, image=shell_image) as future:
        until(lambda: "started" in trials.log)
        with engine.cut():
            assert future.result().trouble.kind == "infrastructure"
    assert left_behind(trials.slot.state) == []


def test_a_failure_whose_output_was_cut_off_is_no_evidence(trials, shell_image, engine):
    with trials.running(f"{WAIT_FOR_GO}; sleep 3; echo the error; exit 1", image=shell_image, network=False) as future:
        until(lambda: "started" in trials.log)
        engine.drop_connections()
        (trials.slot.workspace.out / "go").touch()
        assert future.result().trouble.kind == "infrastructure"


def test_a_build_that_fills_the_disk_is_no_evidence_and_gives_the_room_back(own_disk, upstream):
    with open_trials(own_disk, upstream) as trials:
        trouble = trials.run('cat /dev/zero > "$XLA_BISECT_OUT/huge" 2>/dev/null').trouble
        assert trouble.kind == "infrastructure" and "disk is full" in trouble.reason
        assert trials.output("cat version") == ["0"]


def test_trials_go_on_once_a_full_disk_has_room(own_disk, upstream, caplog):
    with open_trials(own_disk, upstream) as trials:
        trials.url = upstream.path.as_uri()
        for position in range(2):
            with filled(own_disk):
                assert trials.run("cat version", at=position).trouble.kind == "infrastructure"
            assert trials.output("cat version", at=position) == [str(position)]
    assert not caplog.records


FILL_CACHE = 'cd "$XLA_BISECT_CACHE"; mkdir bazel; head -c 70000000 /dev/zero > bazel/huge'


def test_a_cache_that_fills_the_disk_is_deleted_and_the_others_stay(own_disk, upstream):
    with open_trials(own_disk, upstream) as trials:
        trials.output('echo kept > "$XLA_BISECT_CACHE/small"')
        assert trials.run(f"{FILL_CACHE}; cat bazel/huge > copy", trust="fork:a/b").trouble.kind == "infrastructure"
        assert not is_full(trials.slot) and trials.output('cat "$XLA_BISECT_CACHE/small"') == ["kept"]


def test_a_cache_is_not_deleted_under_another_slots_trial(own_disk, upstream):
    with open_trials(own_disk, upstream) as idle, open_trials(own_disk, upstream) as busy:
        with busy.running(f"{FILL_CACHE}; {WAIT_FOR_GO}"):
            until(lambda: "started" in busy.log)
            make_room(idle.slot)
            assert is_full(idle.slot)
        assert not is_full(idle.slot)


@pytest.mark.slow
def test_a_worker_gets_its_disk_back_from_a_build_that_passed(own_disk, upstream, threaded):
    with open_trials(own_disk, upstream) as trials:
        trials.output(FILL_CACHE)
        assert is_full(trials.slot)
    threaded.worker(own_disk)
    until(lambda: not any(slot.disk_full for slot in threaded.fleet.slots()), 30)


@pytest.mark.slow
def test_a_failure_on_a_disk_that_had_room_again_by_its_end_is_no_evidence(own_disk, upstream):
    with open_trials(own_disk, upstream) as trials:
        assert trials.run("cat /dev/zero > huge 2>/dev/null; sleep 2; rm huge; exit 1").trouble == DISK_FULL


def test_a_failure_while_another_slot_made_room_is_no_evidence(own_disk, upstream):
    with open_trials(own_disk, upstream) as idle, open_trials(own_disk, upstream) as busy:
        idle.output(FILL_CACHE, trust="fork:a/b")
        with busy.running(f"{WAIT_FOR_GO}; exit 1") as future:
            until(lambda: "started" in busy.log)
            make_room(idle.slot)
            (busy.slot.workspace.out / "go").touch()
            assert future.result().trouble == DISK_FULL


def test_a_disk_with_no_room_for_another_file_is_full(own_disk, upstream):
    subprocess.run(["mount", "-o", "remount,nr_inodes=400", own_disk], check=True)
    with open_trials(own_disk, upstream) as trials:
        assert trials.run("seq 500 | xargs touch 2>/dev/null").trouble == DISK_FULL
        assert trials.output("cat version") == ["0"]
