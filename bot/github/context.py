"""What every behaviour works with."""

from collections.abc import Iterable
from contextlib import AbstractContextManager

from redis import Redis

from bot.github.account import Account
from bot.github.inbox import Inbox
from bot.github.lock import holding
from bot.github.records import NightlyReports, Records
from bot.queue.requests import RequestQueue
from bot.record.bisection import Bisection
from bot.record.request import Origin, Request
from bot.store.redis_store import RedisStore
from workers.config.settings import DAY, Settings
from workers.config.variables import Variables
from workers.git.mirror import NoAccessError, open_source
from workers.git.repository import Repository
from workers.presets.recipes import consumer_url, with_address

_LONGEST_LOCK_SECONDS = 10
PATIENCE_SECONDS = 3 * DAY
"""How long an event or an edit waits for GitHub."""


class Context:
    """The settings, the account and the stores, as handed to every handler of an event."""

    def __init__(self, redis: Redis, settings: Settings, variables: Variables) -> None:
        self.redis = redis
        self.settings = settings
        self.variables = variables
        self.account = Account(variables)
        self.records = Records(redis, settings)
        self.pin_checks = Inbox(redis, settings, "pin-checks", "check")
        self.store = RedisStore(redis)
        self.requests = RequestQueue(redis)

    def lock(self, name: str) -> AbstractContextManager[None]:
        """Keep other control workers out of `name`. Raises `BusyError` if one of them has it."""
        return holding(self.redis, name, min(_LONGEST_LOCK_SECONDS, self.settings.service.lease_seconds))

    def backoff(self, failures: int) -> float:
        return self.settings.limits.pause_after(failures)

    def new_request(self, repo: str, origin: Origin) -> Request:
        """A request with the repository's current settings, and no question filled in yet."""
        settings = with_address(repo, self.settings.repos[repo], self.variables)
        return Request(repo=repo, settings=settings, limits=self.settings.limits, origin=origin)

    def consumer(self, repo: str, revisions: Iterable[str] = ()) -> Repository:
        """The consumer's mirror, fetched if it lacks one of `revisions`. With none named, it is always fetched."""
        settings = self.settings.repos[repo]
        url, token = consumer_url(repo, settings, self.variables), self.own_token(repo) if settings.private else None
        try:
            return open_source(url, self.variables.state, revisions, token)
        except NoAccessError:
            self.account.forget_fetch_token(repo)
            raise

    def own_token(self, repo: str) -> str | None:
        """For the control worker's own fetches. It may be able to write, so it is never lent."""
        return self.account.fetch_token(repo) or self.variables.fetch_token or self.variables.github_token

    def bisections_on(self, repo: str, thread: int) -> list[Bisection]:
        """The bisections that report to a PR or an issue, newest first."""
        nightlies = map(self.store.find, self.records.load(NightlyReports, repo, thread).bisections)
        found = {each.id: each for each in [*self.store.on_thread(repo, thread), *nightlies] if each}
        return sorted(found.values(), key=lambda bisection: bisection.created, reverse=True)

    def running_on(self, repo: str, thread: int) -> list[Bisection]:
        """Those of `bisections_on` that have no verdict yet."""
        return [bisection for bisection in self.bisections_on(repo, thread) if bisection.verdict is None]
