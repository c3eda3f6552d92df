"""Reach Redis, and name what is kept there."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import redis
from packaging.version import Version
from redis.backoff import NoBackoff
from redis.retry import Retry

from workers.config.errors import UnavailableError, UserError

OUTAGES = (redis.ConnectionError, redis.TimeoutError, redis.OutOfMemoryError, redis.ReadOnlyError)
FULL = "Redis is full; raise its `maxmemory`, or lower `service.log_days` and `service.record_days`."
_TIMEOUT_SECONDS = 15
# RQ takes jobs with a command that older servers lack, and then runs none without a word.
OLDEST_REDIS = Version("6.2")


def key(*parts: str) -> str:
    """A key under the product's own prefix."""
    return ":".join(("xla-bisect", *parts))


def connect(url: str) -> redis.Redis:
    """A client for `url`. It connects at its first command."""
    try:
        # One retry replaces a connection that a restart closed; longer outages are the caller's to handle.
        return redis.Redis.from_url(
            url, socket_timeout=_TIMEOUT_SECONDS, socket_connect_timeout=3, retry=Retry(NoBackoff(), 1)
        )
    except ValueError:
        raise UserError("XLA_BISECT_REDIS_URL is not a Redis address; write it as redis://HOST:PORT/0.") from None


@contextmanager
def explaining_outages() -> Iterator[None]:
    """Turn Redis's errors into one-line messages with a remedy."""
    try:
        yield
    except redis.AuthenticationError:
        raise UserError("Redis refused the password; correct it in XLA_BISECT_REDIS_URL.") from None
    except redis.OutOfMemoryError:
        raise UnavailableError(FULL) from None
    except redis.ResponseError as error:
        raise UnavailableError(f"Redis refused a command ({str(error).rstrip('.')}); see its log and config.") from None
    except OUTAGES as error:
        raise UnavailableError(
            f"Cannot reach Redis ({str(error).rstrip('.')}); start it or `xla-bisect serve`, "
            "or correct XLA_BISECT_REDIS_URL."
        ) from None


def require_recent(client: redis.Redis) -> None:
    """Refuse a server that is too old to run jobs."""
    if Version(version := str(client.info("server")["redis_version"])) < OLDEST_REDIS:
        raise UserError(f"Redis {version} is too old to run jobs; upgrade it to {OLDEST_REDIS} or later.")


def texts(reply: Iterable[object]) -> list[str]:
    """The names in one of Redis's replies. They come as bytes, which the client's annotations do not promise."""
    return [name.decode() for name in reply if isinstance(name, bytes)]
