import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.support.service import until
from tests.support.trials import open_trials
from workers.host.gpus import Gpu, borrow

GIVEN_UP = threading.Event()
GIVEN_UP.set()


@pytest.fixture
def gpus(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    return [Gpu(uuid=f"GPU-made-up-{minor}", model="NVIDIA H100", minor=minor) for minor in range(2)]


def free(gpus, state):
    with borrow(gpus, len(gpus), state, GIVEN_UP) as taken:
        return taken


def test_a_gpu_is_never_lent_twice_even_across_state_folders(gpus, tmp_path):
    with borrow(gpus, 1, tmp_path / "one", threading.Event()) as taken:
        assert taken == gpus[:1]
        assert free(gpus, tmp_path / "one") == free(gpus, tmp_path / "other") == gpus[1:]
    assert free(gpus, tmp_path / "other") == gpus


def test_trials_that_compete_for_gpus_all_get_their_own(gpus, tmp_path):
    def use(count):
        with borrow(gpus, count, tmp_path, threading.Event()) as taken:
            for gpu in taken:
                (tmp_path / gpu.uuid).mkdir()
            threading.Event().wait(0.02)
            for gpu in taken:
                (tmp_path / gpu.uuid).rmdir()
            return len(taken)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(use, [1, 2] * 4)) == [1, 2] * 4


@pytest.mark.parametrize("needed", [0, 1])
def test_a_trial_holds_the_gpus_it_needs_and_no_more(gpus, tmp_path, upstream, monkeypatch, needed):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    with open_trials(tmp_path / "state", upstream, gpus) as trials:
        with trials.running('echo "sees <$CUDA_VISIBLE_DEVICES>"; sleep 600', gpus=needed):
            until(lambda: "sees" in trials.log)
            assert f"<{','.join(gpu.uuid for gpu in gpus[:needed])}>" in trials.log
            assert free(gpus, trials.slot.state) == gpus[needed:]
        assert free(gpus, trials.slot.state) == gpus


def test_a_slot_without_the_gpu_model_turns_the_trial_down(gpus, tmp_path, upstream):
    with open_trials(tmp_path / "state", upstream, gpus) as trials:
        trouble = trials.run("true", gpus=1, gpu_model="H10").trouble
    assert trouble.kind == "unfit" and "1 H10 GPU" in trouble.reason


def test_only_the_test_holds_the_gpu_and_a_build_does_not_wait_for_it(gpus, tmp_path, upstream):
    sees, state = 'echo "{} sees <$CUDA_VISIBLE_DEVICES>"', tmp_path / "state"
    steps = {"build": sees.format("build"), "test": sees.format("test") + "; sleep 600"}
    with open_trials(state, upstream, gpus[:1]) as trials, ExitStack() as another_trial:
        another_trial.enter_context(borrow(gpus[:1], 1, state, threading.Event()))
        with trials.running(**steps, gpus=1) as future:
            until(lambda: trials.slot.status.waiting == "for a GPU")
            assert "build sees <>" in trials.log and "test sees" not in trials.log
            another_trial.close()
            until(lambda: f"test sees <{gpus[0].uuid}>" in trials.log)
            assert free(gpus[:1], state) == []
    assert future.result().gpu_seconds > 0 and future.result().waited_seconds > 0
    assert future.result().gpus == (gpus[0].uuid,)
