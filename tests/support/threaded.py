"""The real control and build workers as threads on a real Redis, which spares each test the start of processes."""

import threading
from collections import Counter
from contextlib import contextmanager, suppress

import pytest
from redis import RedisError

from bot.queue.redis_fleet import RedisFleet
from bot.queue.requests import RequestQueue
from bot.record.request import Request
from bot.service.control_worker import ControlWorker
from bot.store.redis_store import RedisStore
from tests.support.service import until
from tests.support.trials import CHECK, Upstream
from workers.build_worker import run_build_worker
from workers.config.settings import Limits, Repo, Service, Settings
from workers.config.variables import Variables

SIZE, CULPRIT = 4, 3


class Gate:
    """Builds note their commit, and all but the first `free` wait while the gate is closed."""

    def __init__(self, folder, check=CHECK):
        folder.mkdir()
        self._starts, self._closed = folder / "starts", folder / "closed"
        self._starts.touch()
        self.build = f"""
            echo $XLA_COMMIT >> {self._starts}
            number=$(wc -l < {self._starts})
            while free=$(cat {self._closed} 2>/dev/null) && [ "$number" -gt "$free" ]; do sleep 0.1; done
            {check}"""

    @property
    def starts(self):
        return self._starts.read_text().split()

    def built_twice(self, bisection):
        """The commits that were built again, other than to repeat a result on purpose."""
        repeats = Counter(trial.subject.xla for trial in bisection.trials if trial.repeat)
        return [commit for commit, count in (Counter(self.starts) - repeats).items() if count > 1]

    def close(self, free=0):
        self._starts.write_text("")
        self._closed.write_text(str(free))

    def open(self):
        self._closed.unlink(missing_ok=True)


class Threaded:
    def __init__(self, folder, redis, lease_seconds):
        self.redis = redis
        self.upstream, self.gate = Upstream(folder / "xla.git", SIZE, CULPRIT), Gate(folder / "gate")
        self.settings = Settings(service=Service(lease_seconds=lease_seconds))
        self.store, self.requests = RedisStore(redis), RequestQueue(redis)
        self.fleet = RedisFleet(redis, self.settings.service)
        self.state = folder / "state"
        self._threads, self._stops = [], []

    def _start(self, function, *events):
        self._threads.append(threading.Thread(target=function, args=events))
        self._threads[-1].start()
        self._stops += events
        return self._threads[-1]

    def stop(self):
        for stop in self._stops:
            stop.set()
        for thread in self._threads:
            while thread.is_alive():
                self._wake_idle_workers()
                thread.join(0.05)

    def _wake_idle_workers(self):
        """Otherwise each would notice the stop only after waiting a whole second for a job."""
        with suppress(RedisError):
            for client in self.redis.client_list():
                if "b" in client["flags"]:
                    self.redis.client_unblock(int(client["id"]))

    def control(self, **variables):
        control = ControlWorker(self.redis, self.settings, Variables(self.state, **variables))
        self._start(control.run, threading.Event())

    def worker(self, state=None):
        """Returns a function that aborts it."""
        known, events = {slot.name for slot in self.fleet.slots()}, (threading.Event(), threading.Event())
        arguments = (self.redis, self.settings, Variables(state or self.state))
        thread = self._start(lambda *events: run_build_worker(*arguments, *events), *events)
        until(lambda: {slot.name for slot in self.fleet.slots()} - known)

        def abort():
            for event in events:
                event.set()
            thread.join()

        return abort

    def submit(self, request=None, limits=None, **repo):
        defaults = {"build": self.gate.build, "executor": "local"} if "image" not in repo else {"build": CHECK}
        settings = Repo(**{"upstream": str(self.upstream.path), "network": False} | defaults | repo)
        ends = {"repo": "acme/plugin", "good": self.upstream.commits[0], "bad": self.upstream.commits[-1]}
        limits = Limits(**{"backoff_seconds": 0.1} | (limits or {}))
        return self.requests.submit(Request(settings=settings, limits=limits, **ends | (request or {}))).id

    def when(self, name, condition):
        return until(lambda: condition(bisection := self.store.load(name)) and bisection)

    def finished(self, name):
        return self.when(name, lambda bisection: not bisection.active)

    def solved(self, name):
        bisection = self.finished(name)
        verdict = bisection.verdict
        assert (verdict.kind, verdict.commit and verdict.commit.sha) == ("culprit", self.upstream.commits[CULPRIT])
        return bisection


@contextmanager
def threaded_service(folder, redis, lease_seconds=45):
    service = Threaded(folder, redis, lease_seconds)
    try:
        yield service
    finally:
        service.stop()


@pytest.fixture
def threaded(tmp_path, redis):
    with threaded_service(tmp_path, redis) as service:
        yield service


def troubles(bisection):
    return [trial.result.trouble.kind for trial in bisection.trials if trial.result and trial.result.trouble]
