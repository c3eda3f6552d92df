"""The control worker: decides, reads history and talks to GitHub. It runs no consumer code."""

import logging
import threading
import time
from contextlib import suppress
from functools import partial

from redis import Redis, RedisError

from bot.coordinator.advance import advance
from bot.coordinator.prepare import prepare
from bot.github.bot import GitHubBot
from bot.queue.redis_fleet import RedisFleet
from bot.service.fetch_tokens import FetchTokens
from bot.service.served_settings import share_settings
from bot.store.redis_store import RedisStore
from workers.config.errors import UnavailableError, UserError
from workers.config.settings import Settings
from workers.config.variables import Variables
from workers.queue.channel import beat_seconds
from workers.queue.jobs import enqueue, is_idle, work

logger = logging.getLogger(__name__)

_PRUNE_SECONDS = 3600
# A first fetch of XLA takes minutes, and should not hold up another repository.
_HISTORY_THREADS = 2
_STOP_SECONDS = 5


class ControlWorker:
    def __init__(self, redis: Redis, settings: Settings, variables: Variables) -> None:
        self._redis, self._settings, self._variables = redis, settings, variables
        self._store = RedisStore(redis, settings.service)
        self._github = GitHubBot(redis, settings, variables)
        self._tokens = FetchTokens(self._github, settings, variables)
        self._fleet = RedisFleet(redis, settings.service, self._tokens.to_lend, self._github.forget_fetch_token)
        self._preparing: dict[str, object] = {}
        self._refused: set[str] = set()

    def run(self, stop: threading.Event) -> None:
        """Work on the control queues, each in its own threads, until `stop`."""
        github = {"receive": self._github.receive, "publish": self._github.publish, "tick": self._github.tick}
        queues = [
            ("control", {"advance": self._advance}),
            ("github", github),
            ("checks", {"check": self._github.check_pins}),
        ]
        queues += [("history", {"prepare": self._prepare})] * _HISTORY_THREADS
        threads = [threading.Thread(target=work, args=(self._redis, *queue, stop), daemon=True) for queue in queues]
        for thread in threads:
            thread.start()
        logger.info("The control worker is ready, for %s", ", ".join(self._settings.repos) or "no repository")
        next_prune = 0.0
        while True:
            with suppress(RedisError, UnavailableError):
                self._sweep()
                if time.monotonic() >= next_prune:
                    self._store.prune()
                    next_prune = time.monotonic() + _PRUNE_SECONDS
            if stop.wait(beat_seconds(self._settings.service)):
                break
        # Every job can be cut short and done again, so none is waited for long.
        deadline = time.monotonic() + _STOP_SECONDS
        for thread in threads:
            thread.join(max(0, deadline - time.monotonic()))

    def _sweep(self) -> None:
        """Queue the jobs that no event would: after a lost job, a dead or new worker, or the end of a wait."""
        self._fleet.watch()
        share_settings(self._redis, self._settings, self._variables)
        if is_idle(self._redis, "github"):
            enqueue(self._redis, "tick")
        if is_idle(self._redis, "control"):
            for name in ({*self._store.active_ids()} | self._fleet.involved()) - self._refused:
                enqueue(self._redis, "advance", name)

    def _advance(self, bisection_id: str) -> None:
        try:
            step = advance(self._store, self._fleet, bisection_id)
        except UnavailableError:
            return
        except UserError as error:
            logger.error("%s", error, extra={"bisection": bisection_id})
            self._refused.add(bisection_id)
            self._fleet.forget(bisection_id)
            return
        if step.needs_history and bisection_id not in self._preparing:
            enqueue(self._redis, "prepare", bisection_id)
        if step.changed and step.bisection.request.reports_to_github:
            enqueue(self._redis, "publish", bisection_id)

    def _prepare(self, bisection_id: str) -> None:
        """Read a bisection's history, unless another thread is already doing so."""
        mine = object()
        if self._preparing.setdefault(bisection_id, mine) is not mine:
            return
        try:
            request = self._store.load(bisection_id).request
            token = partial(self._tokens.own, request)
            forget = partial(self._github.forget_fetch_token, request.repo or "")
            prepare(self._store, bisection_id, self._variables.state, token, self._github.complete, forget)
        finally:
            del self._preparing[bisection_id]
        enqueue(self._redis, "advance", bisection_id)
