"""A trial that really waits for a GPU says so, in `run` and in the service."""

import threading
from contextlib import ExitStack

import pytest

from bot.report.comment import render_comment
from bot.report.terminal import render_text, status_line
from tests.support.bisecting import FIRST_ERROR, TARGET
from tests.support.trials import CHECK
from workers.host.gpus import Gpu, borrow


@pytest.fixture
def give_back_gpu(tmp_path, monkeypatch):
    """The machine has one made-up GPU, which someone else holds until this is called."""
    gpus = [Gpu(uuid="GPU-made-up", model="NVIDIA H100", minor=0)]
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    for module in ("bot.coordinator.local_run", "workers.build_worker"):
        monkeypatch.setattr(f"{module}.find_gpus", lambda: gpus)
    with ExitStack() as held:
        held.enter_context(borrow(gpus, 1, tmp_path / "other-state", threading.Event()))
        yield held.close


@pytest.mark.slow
def test_run_tells_of_the_wait_and_counts_it_apart(bench, give_back_gpu):
    commits, told = bench.xla(1, {1: {"errors/t": TARGET}}), []

    def watch(bisection):
        if "is waiting for a GPU" in status_line(bisection):
            told.append(render_text(bisection))
            give_back_gpu()

    bench.watch = watch
    answer = bench.run(repo={"executor": "local", "gpus": 1, "build": "true", "test": FIRST_ERROR})
    assert answer.named == ("culprit", commits[1]) and "Trial 1 is waiting for a GPU." in told[0]
    assert answer["trials"][0]["waited_seconds"] > 2 and answer["gpu_seconds"] > 0
    assert "GPU time" in answer.text and not answer.bisection.progress.waits


@pytest.mark.slow
def test_the_services_comment_tells_of_the_wait_while_it_lasts(threaded, give_back_gpu):
    threaded.control()
    threaded.worker()
    name = threaded.submit(gpus=1, build="true", test=f"{threaded.gate.build}; {CHECK}")
    threaded.gate.close()
    threaded.when(name, lambda bisection: "Trial 1 is waiting for a GPU." in render_comment(bisection))
    give_back_gpu()
    assert threaded.when(name, lambda bisection: not bisection.progress.waits).trials[0].result is None
    threaded.gate.open()
    threaded.solved(name)
    assert threaded.store.total_time().waited_seconds > 2
