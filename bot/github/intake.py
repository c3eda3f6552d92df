"""The receiver's way into the inbox. Deliveries that arrive together share one round trip to Redis."""

import asyncio
import json
from collections.abc import Callable, Coroutine
from contextlib import suppress

import redis.asyncio
from redis import RedisError
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from bot.github.events import Event
from bot.github.inbox import ADD_KEYS, ADD_SCRIPT, DUPLICATE, STORED, addition
from bot.github.recovery import CHECKED_KEY
from workers.config.settings import Settings
from workers.queue.connection import connect
from workers.queue.jobs import enqueue

# The time-out for Redis. With its one retry, it stays inside the ten seconds that GitHub waits for an answer.
_REDIS_SECONDS = 3


class Intake:
    def __init__(self, redis_url: str, settings: Settings) -> None:
        self._settings = settings
        self._queue_redis = connect(redis_url)
        self._redis = redis.asyncio.Redis.from_url(
            redis_url, socket_timeout=_REDIS_SECONDS, socket_connect_timeout=_REDIS_SECONDS, retry=Retry(NoBackoff(), 1)
        )
        self._waiting: dict[asyncio.Future[int], list[str]] = {}
        """The entries for the next batch, each under the future that gets its outcome."""
        self._tasks: dict[str, asyncio.Task[None]] = {}

    async def add(self, event: Event, guid: str | None) -> bool:
        """Store the event, and return whether it was new. Raises `RedisError` if it cannot be stored."""
        outcome: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        self._waiting[outcome] = addition(event, guid, self._settings)
        self._start_once(self._write)
        # Shielded, so that a caller that is cancelled does not disturb the rest of its batch.
        if await asyncio.shield(outcome) == STORED:
            await asyncio.shield(self._start_once(self._wake_control_worker))
        return outcome.result() != DUPLICATE

    def _start_once(self, work: Callable[[], Coroutine[None, None, None]]) -> asyncio.Task[None]:
        """Run `work` as a task, unless it is running already."""
        if work.__name__ not in self._tasks or self._tasks[work.__name__].done():
            self._tasks[work.__name__] = asyncio.create_task(work())
        return self._tasks[work.__name__]

    async def _write(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting, {}
            try:
                outcomes = await self._redis.eval(ADD_SCRIPT, len(ADD_KEYS), *ADD_KEYS, json.dumps([*batch.values()]))
            except Exception as error:
                # Deliveries that arrived meanwhile fail too: GitHub would not wait for another try.
                for future in (*batch, *self._waiting):
                    future.set_exception(error)
                self._waiting = {}
                self._start_once(self._ask_for_recovery)
                return
            for future, outcome in zip(batch, outcomes, strict=True):
                future.set_result(outcome)

    async def _wake_control_worker(self) -> None:
        # The event is safe by now, and the control worker also looks at the inbox by itself.
        with suppress(RedisError):
            await asyncio.to_thread(enqueue, self._queue_redis, "receive")

    async def _ask_for_recovery(self) -> None:
        """Once Redis is back, have the control worker fetch the deliveries that were turned down."""
        while True:
            await asyncio.sleep(1)
            with suppress(RedisError):
                await self._redis.delete(CHECKED_KEY)
                return
