"""Locks between control workers. One lasts while its holder lives, and a few seconds longer."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from redis import Redis, RedisError
from redis.lock import Lock

from workers.config.errors import UnavailableError
from workers.queue.connection import key


class BusyError(UnavailableError):
    """Another control worker holds the lock."""


@contextmanager
def holding(redis: Redis, name: str, seconds: float) -> Iterator[None]:
    """Hold a lock, renewing it from a thread. If this process dies, it lapses within `seconds`."""
    lock = redis.lock(key("github", "lock", name), timeout=seconds, thread_local=False)
    if not lock.acquire(blocking=False):
        raise BusyError(f"Another control worker holds {name}; try again.")
    done = threading.Event()
    threading.Thread(target=_renew, args=(lock, seconds / 3, done), daemon=True).start()
    try:
        yield
    finally:
        done.set()
        with suppress(RedisError):
            lock.release()


def _renew(lock: Lock, interval: float, done: threading.Event) -> None:
    while not done.wait(interval):
        with suppress(RedisError):
            lock.reacquire()
