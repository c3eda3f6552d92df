"""How commands reach the service's Redis, or the records that `run` keeps."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from redis import Redis

from bot.service.embedded_redis import embedded_url
from bot.store.base import Store
from bot.store.folder_store import FolderStore
from bot.store.redis_store import RedisStore
from workers.config.errors import UnavailableError, UserError
from workers.config.variables import Variables
from workers.queue.connection import connect, explaining_outages, require_recent


def _has_service(variables: Variables) -> bool:
    return bool(variables.redis_url) or (variables.state / "redis").exists()


@contextmanager
def queue_connection(variables: Variables) -> Iterator[Redis]:
    """The service's Redis, once it has answered. An outage becomes a message with its remedy."""
    if not _has_service(variables):
        raise UnavailableError(
            f"No service has run in {variables.state}, so there is no Redis to reach; "
            "start `xla-bisect serve`, or set XLA_BISECT_STATE or XLA_BISECT_REDIS_URL."
        )
    with explaining_outages(), connect(variables.redis_url or embedded_url(variables.state)) as redis:
        require_recent(redis)
        yield redis


@contextmanager
def service_of(variables: Variables, bisection_id: str) -> Iterator[Redis]:
    """Like `queue_connection`, for a command about one bisection. Its refusals say what is known of that id."""
    if FolderStore(variables.state).find(bisection_id):
        raise UserError(f"{bisection_id} is a bisection of `run`, not of the service; use Ctrl-C, or run it again.")
    with ExitStack() as stack:
        try:
            redis = stack.enter_context(queue_connection(variables))
        except UnavailableError as error:
            raise UnavailableError(f"There is no bisection {bisection_id!r} among the local runs. {error}") from None
        yield redis


@contextmanager
def records(variables: Variables, bisection_id: str | None = None) -> Iterator[Store]:
    """The store that holds the bisection; with none named, the service's if there is one."""
    local = FolderStore(variables.state)
    if local.find(bisection_id) if bisection_id else not _has_service(variables) and local.recent(1):
        yield local
    else:
        with service_of(variables, bisection_id) if bisection_id else queue_connection(variables) as redis:
            yield RedisStore(redis)
