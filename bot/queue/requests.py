"""Where the service takes requests, from GitHub and from the command line."""

from redis import Redis

from bot.coordinator import lifecycle
from bot.record.bisection import Bisection
from bot.record.request import Request
from bot.store.redis_store import RedisStore
from workers.queue.jobs import enqueue


class RequestQueue:
    """Changes a bisection's record, and wakes the control worker."""

    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        self._store = RedisStore(redis)

    def submit(self, request: Request, key: str | None = None) -> Bisection:
        """Queue a bisection. The same `key` always gives the same one."""
        return self._wake(lifecycle.submit(self._store, request, key))

    def cancel(self, bisection_id: str, reason: str) -> Bisection:
        """End a bisection with `reason`, unless it has finished."""
        return self._wake(lifecycle.cancel(self._store, bisection_id, reason))

    def resume(self, bisection_id: str) -> Bisection:
        """Go on with a cancelled bisection, keeping its trials."""
        return self._wake(lifecycle.resume(self._store, bisection_id))

    def retry(self, bisection_id: str) -> Bisection:
        """Run a finished bisection again, trusting no earlier trial."""
        return self._wake(lifecycle.retry(self._store, bisection_id))

    def _wake(self, bisection: Bisection) -> Bisection:
        enqueue(self._redis, "advance", bisection.id)
        if bisection.request.reports_to_github:
            enqueue(self._redis, "publish", bisection.id)
        return bisection
