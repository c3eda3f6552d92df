"""A build worker: one slot, fed through its own queue."""

import logging
import re
import secrets
import shutil
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError
from redis import Redis, RedisError

from config.errors import UnavailableError
from config.settings import Settings
from config.variables import Variables
from workers.channel import WorkerEnd, slot_queue
from workers.executors.engine import engine
from workers.gpus import find_gpus
from workers.jobs import work
from workers.leftovers import sweep
from workers.runner import TrialRun
from workers.slot import Slot, open_slot, sweep_free_slots
from workers.trial import TrialResult, TrialSpec, Trouble

logger = logging.getLogger(__name__)

_BEAT_SECONDS = 1
_CHECK_SECONDS = 5
_DRAIN_OUTAGE_SECONDS = 300
_LEAST_FREE_BYTES = 64 << 20
_UNREADABLE = Trouble(kind="unfit", reason="A worker cannot read this trial; upgrade it to the bot's version.")


def run_build_worker(
    redis: Redis, settings: Settings, variables: Variables, drain: threading.Event, abort: threading.Event
) -> None:
    """Work until `drain`, finishing the trial in hand unless `abort` follows."""
    sweep_free_slots(variables.state)
    with open_slot(variables.state, settings.worker, find_gpus()) as slot:
        _BuildWorker(redis, settings, variables, slot, drain, abort).run()


class _BuildWorker:
    def __init__(
        self,
        redis: Redis,
        settings: Settings,
        variables: Variables,
        slot: Slot,
        drain: threading.Event,
        abort: threading.Event,
    ) -> None:
        self._redis = redis
        self._channel = WorkerEnd(redis, settings.service)
        self._fetch_token = variables.fetch_token
        self._slot, self._drain, self._abort = slot, drain, abort
        self._current: TrialRun | None = None
        self._finished = threading.Event()
        self._announcing = threading.Lock()
        self._idle = threading.Lock()
        self._needs_sweep = False
        host = re.sub(r"[^A-Za-z0-9-]", "-", socket.gethostname().partition(".")[0])
        local = not settings.repos or any(repo.executor == "local" for repo in settings.repos.values())
        # A new name for each process, so that nothing sent to a dead one is taken for its successor's.
        name = f"{host}-{slot.folder.name}-{secrets.token_hex(2)}"
        slot.update(name=name, runs_locally=local, public_key=self._channel.public_key)

    def run(self) -> None:
        name = self._slot.status.name
        self._retire_predecessor(self._slot.folder / "name")
        self._check_machine()
        logger.info("The worker %s is ready, with %d GPUs", name, len(self._slot.status.gpus))
        threading.Thread(target=self._repeat, args=(self._check_machine, _CHECK_SECONDS), daemon=True).start()
        heart = threading.Thread(target=self._repeat, args=(self._beat, _BEAT_SECONDS), daemon=True)
        heart.start()
        work(self._redis, slot_queue(name), {"trial": self._trial}, self._drain)
        self._finished.set()
        heart.join()
        with suppress(RedisError):
            self._channel.retire(name)

    def _retire_predecessor(self, name_file: Path) -> None:
        if name_file.exists():
            self._persist(lambda: self._channel.retire(name_file.read_text()))
        name_file.write_text(self._slot.status.name)

    def _trial(self, trial_id: str) -> None:
        if (data := self._channel.take(trial_id)) is None:
            return
        try:
            spec = TrialSpec.model_validate_json(data)
        except ValidationError:
            self._channel.deliver(trial_id, None, TrialResult(trouble=_UNREADABLE))
            return
        logger.info("Trial %s at %s", spec.id, spec.xla.commit[:10], extra={"bisection": spec.bisection})
        with self._idle:
            self._current = run = TrialRun(
                spec, self._slot, self._channel.recall, lambda: self._channel.token(spec.id) or self._fetch_token
            )
            try:
                result = run.run()
                self._needs_sweep |= result.trouble is not None and result.trouble.kind == "infrastructure"
                if result.trouble:
                    self._check_machine()
                self._persist(lambda: self._report(run, result))
            finally:
                self._current = None

    def _report(self, run: TrialRun, result: TrialResult) -> None:
        self._channel.put_log(run.spec.id, run.log.compressed())
        # The coordinator must know what the slot now holds by the time it sees the result.
        self._announce()
        self._channel.deliver(run.spec.id, run.spec.bisection, result)

    def _persist(self, action: Callable[[], None]) -> None:
        """Wait out an outage of Redis rather than lose hours of building."""
        draining_for = 0.0
        while draining_for < _DRAIN_OUTAGE_SECONDS:
            try:
                return action()
            except RedisError as error:
                logger.warning("Cannot use Redis (%s); trying again", error)
                if self._abort.wait(_BEAT_SECONDS):
                    break
                draining_for += _BEAT_SECONDS * self._drain.is_set()
        return None

    def _repeat(self, action: Callable[[], None], seconds: float) -> None:
        while True:
            with suppress(RedisError, OSError):
                action()
            if self._finished.wait(seconds):
                return

    def _beat(self) -> None:
        run = self._current
        if run and self._abort.is_set():
            run.cancelled.set()
        self._announce()
        if run and not self._channel.renew(run.spec.id):
            run.cancelled.set()
        if run and int(time.monotonic()) % _CHECK_SECONDS == 0:
            with self._announcing:
                if self._slot.status.trial == run.spec.id:
                    self._channel.put_log(run.spec.id, run.log.compressed())

    def _announce(self) -> None:
        with self._announcing:
            self._channel.announce(self._slot.status.model_copy(update={"draining": self._drain.is_set()}))

    def _check_machine(self) -> None:
        """A slot that cannot build says so, and trials wait or go elsewhere instead of using up their attempts."""
        try:
            with engine() as client:
                engine_down = not client.ping()
        except UnavailableError:
            engine_down = True
        self._slot.update(
            engine_down=engine_down, disk_full=shutil.disk_usage(self._slot.state).free < _LEAST_FREE_BYTES
        )
        if self._needs_sweep and self._idle.acquire(blocking=False):
            try:
                self._needs_sweep = not sweep(self._slot.folder)
            finally:
                self._idle.release()
