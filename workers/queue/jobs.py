"""RQ jobs: JSON, named from a fixed list, and never queued twice at once.

A job carries only an id. State lives in the store, so a job that is lost is simply queued again.
"""

import logging
import threading
from collections.abc import Callable, Mapping

from redis import Redis, RedisError
from redis.client import Pipeline
from rq import Queue, SimpleWorker
from rq.exceptions import DequeueTimeout, DeserializationError
from rq.job import Job
from rq.timeouts import BaseDeathPenalty

from workers.config.errors import UnavailableError
from workers.queue.connection import OUTAGES, key

logger = logging.getLogger(__name__)

CONTROL_QUEUES = {
    "advance": "control",
    "prepare": "history",
    "receive": "github",
    "publish": "github",
    "tick": "github",
    "check": "checks",
}
"""The queue of each job. There are several, so that no long fetch or slow GitHub holds up a search or a reply."""

_PENDING_SECONDS = 10
_FAILED_JOB_SECONDS = 3600


def pending_key(job: str, *args: str) -> str:
    """The key that exists while this job waits in its queue."""
    return key("pending", job, *args)


def enqueue(redis: Redis, job: str, *args: str) -> None:
    """Queue a job for the control worker, unless the same one is waiting already."""
    if redis.set(pending_key(job, *args), 1, nx=True, ex=_PENDING_SECONDS):
        push(redis, CONTROL_QUEUES[job], job, *args)


def is_idle(redis: Redis, queue: str) -> bool:
    """Whether no job waits in the queue."""
    return Queue(key(queue), connection=redis).is_empty()


def drop_queue(redis: Redis, queue: str) -> None:
    """Delete a queue with its jobs."""
    dropped = Queue(key(queue), connection=redis)
    dropped.delete()
    redis.delete(dropped.intermediate_queue_key)


def push(redis: Redis, queue: str, job: str, *args: str, pipeline: Pipeline | None = None, ttl: int = 3600) -> None:
    """Add a job to a queue. It is dropped if no worker takes it within `ttl` seconds."""
    Queue(key(queue), connection=redis, serializer="json").enqueue_call(
        job, args, timeout=-1, result_ttl=0, failure_ttl=_FAILED_JOB_SECONDS, ttl=ttl, pipeline=pipeline
    )


def work(redis: Redis, queue: str, functions: Mapping[str, Callable[..., None]], stop: threading.Event) -> None:
    """Run the queue's jobs in this thread until `stop`, through any outage of Redis."""

    class ListedJob(_PlainJob):
        listed = functions

    while not stop.is_set():
        try:
            worker = _Worker([key(queue)], connection=redis, serializer="json", job_class=ListedJob, worker_ttl=16)
            worker.stop = stop
            # RQ's log is off: jobs log their own faults, and all it would add is a traceback for each outage.
            worker.work(logging_level="CRITICAL")
        except RedisError as error:
            logger.warning("Cannot use Redis (%s); trying again", error)
        stop.wait(1)


class _PlainJob(Job):
    """A job that runs only a function from `listed`.

    RQ would import any function, callback or webhook that a job names, and anyone who can write to Redis can name one.
    """

    listed: Mapping[str, Callable[..., None]]

    def restore(self, raw_data: Mapping[bytes, bytes]) -> None:
        super().restore({name: value for name, value in raw_data.items() if not _is_hook(name)})

    def _execute(self) -> None:
        try:
            name, args = self.func_name or "", self.args
        except DeserializationError:
            name, args = "a job that is not JSON", ()
        if name not in self.listed or not all(isinstance(argument, str) for argument in args):
            logger.warning("Refused %r, which this worker does not run", name[:100])
            return
        self.connection.delete(pending_key(name, *args))
        try:
            self.listed[name](*args)
        except (RedisError, UnavailableError) as error:
            logger.warning("%s must be done again (%s)", name, error)
        except Exception:
            logger.exception("%s failed", name)


def _is_hook(field: bytes) -> bool:
    return b"callback" in field or b"webhook" in field


class _NoTimeLimit(BaseDeathPenalty):
    """Turns off RQ's time limit, which works only in the main thread. Builds and tests have limits of their own."""

    def setup_death_penalty(self) -> None: ...

    def cancel_death_penalty(self) -> None: ...


class _Worker(SimpleWorker):
    """Runs jobs in its own process, where they can clean up after themselves, and leaves signals to its owner."""

    death_penalty_class = _NoTimeLimit
    stop: threading.Event

    def _install_signal_handlers(self) -> None: ...

    def subscribe(self) -> None: ...

    def dequeue_job_and_maintain_ttl(self, *_: object, **__: object) -> tuple[Job, Queue] | None:
        while not self.stop.is_set():
            try:
                self.heartbeat()
                return Queue.dequeue_any(self.queues, 1, self.connection, self.job_class, self.serializer)
            except DequeueTimeout:
                continue
            except OUTAGES:
                break
        return None
