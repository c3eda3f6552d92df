"""Whoever can write to Redis can queue any job. A worker runs only the functions on its list."""

import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from rq import Callback, Queue, Webhook
from rq.job import Job, JobStatus

from tests.support.service import until
from workers.queue.connection import key
from workers.queue.jobs import push, work

CALLED = []


def unlisted(*arguments):
    CALLED.append(arguments)


class Pickled:
    def __reduce__(self):
        return unlisted, ("unpickled",)


UNLISTED = f"{__name__}.unlisted"


@pytest.fixture
def queue(redis):
    CALLED.clear()
    return Queue(key("tested"), connection=redis, serializer="json")


def work_off(redis):
    """The arguments of the listed function, once everything in the queue has had its turn."""
    stop, seen = threading.Event(), []
    push(redis, "tested", "stop")
    worker = threading.Thread(target=work, args=(redis, "tested", {"listed": seen.append, "stop": stop.set}, stop))
    worker.start()
    try:
        until(stop.is_set, 30)
    finally:
        stop.set()
        worker.join()
    return seen


def test_another_function_is_refused_and_the_worker_goes_on(redis, queue, caplog):
    queue.enqueue(UNLISTED)
    queue.enqueue("listed", "after")
    assert work_off(redis) == ["after"] and CALLED == []
    assert f"Refused '{UNLISTED}'" in caplog.text


def test_a_pickled_job_is_never_opened(redis, queue):
    Queue(queue.name, connection=redis).enqueue("listed", Pickled(), meta={"also": Pickled()})
    assert work_off(redis) == [] and CALLED == []


def test_callbacks_are_ignored(redis, queue):
    queue.enqueue("listed", "plain", on_success=Callback(UNLISTED), on_failure=Callback(UNLISTED))
    assert work_off(redis) == ["plain"] and CALLED == []


def test_the_callback_of_a_job_that_seems_abandoned_is_ignored(redis, queue, caplog):
    job = Job.create("listed", connection=redis, origin=queue.name, serializer="json", on_failure=Callback(UNLISTED))
    job.save()
    job.set_status(JobStatus.STARTED)
    redis.zadd(queue.started_job_registry.key, {f"{job.id}:execution": time.time() - 60})
    assert work_off(redis) == [] and CALLED == []
    assert job.get_status() == JobStatus.FAILED and "failure callback" not in caplog.text


def test_webhooks_are_ignored(redis, queue):
    class Listener(BaseHTTPRequestHandler):
        def handle(self):
            CALLED.append("webhook")

    with HTTPServer(("127.0.0.1", 0), Listener) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        queue.enqueue("listed", "plain", webhooks=[Webhook(f"http://127.0.0.1:{server.server_port}", "finished")])
        seen = work_off(redis)
        server.shutdown()
    assert seen == ["plain"] and CALLED == []


@pytest.mark.parametrize("damage", [{"data": "[1, 2]"}, {"data": '[["a"], null, [], {}]'}, {"ttl": "soon"}])
def test_a_malformed_job_does_not_stop_the_worker(redis, queue, damage):
    redis.hset(queue.enqueue("listed", "before").key, mapping=damage)
    queue.enqueue("listed", "after")
    assert work_off(redis) == ["after"]


def test_a_worker_without_a_local_repository_runs_nothing_outside_containers(trials, tmp_path):
    trials.slot.update(runs_locally=False)
    assert trials.run(f"touch {tmp_path}/ran").trouble.kind == "unfit"
    assert not (tmp_path / "ran").exists()
