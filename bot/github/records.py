"""What the bot remembers about GitHub, beside the bisections themselves."""

from typing import Literal

from redis import Redis

from bot.github.events import Order
from bot.store.format import RecordT, parse_record
from workers.config.model import Model, Value
from workers.config.settings import DAY, Settings
from workers.queue.connection import key


class _Record(Model):
    format: Literal[1] = 1


class Ask(Value):
    """The circumstances in which a bisection was last asked for."""

    comment: int = 0
    head: str | None = None
    """The PR's head, which the failed job need not have tested."""
    was_open: bool = True


class Conversation(_Record):
    """The commands on one PR or issue. Comment ids grow, so they give the order in which those were typed."""

    asks: dict[str, Ask] = {}
    last_cancel: int = 0
    retries: dict[int, int] = {}
    """For a `retry` comment, the number of earlier rounds that it found."""


class Publication(_Record):
    """How far GitHub is up to date with one bisection."""

    thread: int | None = None
    comment: int | None = None
    comment_url: str | None = None
    check_run: int | None = None
    shown: str = ""
    """A digest of the text that the comment shows; empty if that is unknown."""
    milestone: str = ""
    edited: float = 0
    failures: int = 0
    failing_since: float | None = None
    retry_at: float = 0


class Green(Value):
    """The pass that ended an incident."""

    event: str
    url: str | None
    time: float


class Incident(Model):
    """One failure of the nightlies, from its first night until all that showed it pass again."""

    bisection: str
    red: list[str] = []
    """The nightlies that still show it."""
    green: Green | None = None


class LastPass(Value):
    order: Order
    sha: str


class Nightlies(_Record):
    """The state of one repository's nightlies. Each is named by its workflow file, check or status."""

    incidents: dict[str, Incident] = {}
    """The latest for each signature."""
    last_pass: dict[str, LastPass] = {}
    last_failure: dict[str, Order] = {}


class NightlyReports(_Record):
    """The nightlies' bisections that one PR or issue got the report of, oldest first."""

    bisections: list[str] = []


class Records:
    """Keeps these models in Redis, each under its class and a name."""

    def __init__(self, redis: Redis, settings: Settings) -> None:
        self._redis = redis
        self._seconds = max(1, int(settings.service.record_days * DAY))

    def load(self, model: type[RecordT], *name: str | int) -> RecordT:
        """The stored record, or an empty one."""
        where = _key(model, name)
        data = self._redis.get(where)
        return parse_record(model, data, f"The record {where}") if data else model()

    def save(self, record: Model, *name: str | int) -> None:
        """Store the record for another `service.record_days`."""
        self._redis.set(_key(type(record), name), record.model_dump_json(), ex=self._seconds)


def _key(model: type[Model], name: tuple[str | int, ...]) -> str:
    return key("github", model.__name__.lower(), *map(str, name))
