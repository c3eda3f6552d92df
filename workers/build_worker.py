"""A build worker: one slot, fed through its own queue."""

import logging
import re
import secrets
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from pydantic import ValidationError
from redis import Redis, RedisError

from workers.config.errors import UnavailableError
from workers.config.settings import Settings
from workers.config.variables import Variables
from workers.host.disk_space import is_full, make_room
from workers.host.gpus import find_gpus
from workers.host.slot import Slot, free_slots, open_slot
from workers.leftovers import sweep
from workers.queue.channel import WorkerEnd, beat_seconds, slot_queue
from workers.queue.jobs import work
from workers.queue.outbox import PendingResult, flush_outbox
from workers.run.runner import TrialRun
from workers.system.docker_engine import engine
from workers.system.slurm import cancel_revived_jobs
from workers.trial import TrialResult, TrialSpec, Trouble

T = TypeVar("T")

logger = logging.getLogger(__name__)

_CHECK_SECONDS = 5
_DRAIN_OUTAGE_SECONDS = 300
_UNREADABLE = Trouble(kind="unfit", reason="A worker cannot read this trial; upgrade it to the bot's version.")


def run_build_worker(
    redis: Redis, settings: Settings, variables: Variables, drain: threading.Event, abort: threading.Event
) -> None:
    """Work until `drain`, finishing the trial in hand unless `abort` follows."""
    with open_slot(variables.state, settings.worker, find_gpus(), [*settings.repos.values()]) as slot:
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
        self._beat_seconds = beat_seconds(settings.service)
        self._fetch_token = variables.fetch_token
        self._slot, self._drain, self._abort = slot, drain, abort
        self._current: tuple[str, TrialRun] | None = None
        self._sent: PendingResult | None = None
        self._log_due = 0.0
        self._finished = threading.Event()
        self._announcing = threading.Lock()
        self._idle = threading.Lock()
        host = re.sub(r"[^A-Za-z0-9-]", "-", socket.gethostname().partition(".")[0])
        executors = {repo.executor for repo in settings.repos.values()}
        # A new name for each process, so that nothing sent to a dead one is taken for its successor's.
        name = f"{host}-{slot.folder.name}-{secrets.token_hex(2)}"
        slot.update(
            name=name,
            runs_locally=not executors or "local" in executors,
            runs_slurm=slot.status.runs_slurm and (not executors or "slurm" in executors),
            public_key=self._channel.public_key,
        )

    def run(self) -> None:
        name = self._slot.status.name
        self._persist(self._succeed_dead_workers)
        with suppress(OSError):
            (self._slot.folder / "name").write_text(name)
        self._check_machine()
        logger.info("The worker %s is ready, with %d GPUs", name, len(self._slot.status.gpus))
        threading.Thread(target=self._repeat, args=(self._check_machine, _CHECK_SECONDS), daemon=True).start()
        heart = threading.Thread(target=self._repeat, args=(self._beat, self._beat_seconds), daemon=True)
        heart.start()
        work(self._redis, slot_queue(name), {"trial": self._trial}, self._drain)
        self._finished.set()
        heart.join()
        with suppress(RedisError):
            flush_outbox(self._slot.folder, self._channel)

    def _succeed_dead_workers(self) -> None:
        """Clean up after the dead workers of this state folder, and send the results that they left."""
        flush_outbox(self._slot.folder, self._channel)
        for folder in free_slots(self._slot.state):
            sweep(folder)
            flush_outbox(folder, self._channel)

    def _trial(self, waybill: str) -> None:
        if (data := self._persist(lambda: self._channel.take(waybill))) is None:
            return
        try:
            spec = TrialSpec.model_validate_json(data)
        except ValidationError:
            self._channel.deliver(waybill, None, TrialResult(trouble=_UNREADABLE))
            return
        logger.info("Trial %s at %s", spec.id, spec.name, extra={"bisection": spec.bisection})
        with self._idle:
            run = TrialRun(
                spec,
                self._slot,
                recall=lambda key: self._persist(lambda: self._channel.recall(key)),
                fetch_token=lambda: self._persist(lambda: self._channel.token(waybill)) or self._fetch_token,
            )
            self._current, self._log_due = (waybill, run), time.monotonic() + 1
            try:
                self._report(waybill, run, run.run())
            finally:
                self._current = None

    def _report(self, waybill: str, run: TrialRun, result: TrialResult) -> None:
        spec = run.spec
        pending = PendingResult(
            waybill=waybill,
            trial=spec.id,
            bisection=spec.bisection,
            result=result,
            log=run.log.compressed(),
            files=run.files,
        )
        pending.keep(self._slot.folder)
        ending = result.trouble.reason if result.trouble else "it ran to its end"
        logger.info("Trial %s ended: %s", spec.id, ending, extra={"bisection": spec.bisection})
        if result.trouble:
            self._check_machine()
        self._persist(lambda: self._send(pending))

    def _send(self, pending: PendingResult) -> None:
        # The coordinator must know what the slot now holds by the time it sees the result.
        self._announce()
        pending.send(self._channel)
        self._sent = pending

    def _persist(self, action: Callable[[], T]) -> T | None:
        """Repeat `action` until Redis is back, so that an outage loses no build.

        It gives up, with None, on an abort or after five minutes of draining.
        """
        draining_for = 0.0
        while draining_for < _DRAIN_OUTAGE_SECONDS:
            try:
                return action()
            except RedisError as error:
                logger.warning("Cannot use Redis (%s); trying again", error)
                if self._abort.wait(self._beat_seconds):
                    break
                draining_for += self._beat_seconds * self._drain.is_set()
        return None

    def _repeat(self, action: Callable[[], None], seconds: float) -> None:
        while True:
            with suppress(RedisError, OSError):
                action()
            if self._finished.wait(seconds):
                return

    def _beat(self) -> None:
        """Renew the lease and the announcement."""
        if current := self._current:
            self._tend(*current)
        self._announce()
        if self._sent:
            # Send the last result again if it is missing: a Redis that crashes loses its last second of writes.
            self._sent.send(self._channel)

    def _tend(self, waybill: str, run: TrialRun) -> None:
        """Cancel the running trial if it is no longer wanted, and store its log so far now and then."""
        if self._abort.is_set() or not self._channel.renew(waybill):
            run.cancelled.set()
        with self._announcing:
            if self._slot.status.trial == run.spec.id and time.monotonic() > self._log_due:
                self._log_due = time.monotonic() + _CHECK_SECONDS
                self._channel.put_log(run.spec.id, run.log.compressed())

    def _announce(self) -> None:
        with self._announcing:
            self._channel.announce(self._slot.status.but(draining=self._drain.is_set()))

    def _check_machine(self) -> None:
        """Note whether Docker is down or the disk is full, so that trials go elsewhere. When idle, also clean up."""
        engine_down = True
        with suppress(UnavailableError), engine() as client:
            engine_down = not client.ping()
        self._slot.update(engine_down=engine_down, disk_full=is_full(self._slot))
        cancel_revived_jobs(self._slot.folder)
        if self._idle.acquire(blocking=False):
            try:
                if not engine_down or self._slot.status.runs_slurm:
                    self._slot.sweep_if_needed()
                make_room(self._slot)
            finally:
                self._idle.release()
