"""What every behaviour works with."""

from collections.abc import Iterable
from contextlib import AbstractContextManager

from redis import Redis

from bot.github.account import Account
from bot.github.lock import holding
from bot.github.records import NightlyReports, Records
from bot.record.bisection import Bisection
from bot.record.request import Origin, Request
from bot.service.desk import Desk
from bot.store.redis_store import RedisStore
from config.recipes import consumer_url
from config.settings import Settings
from config.variables import Variables
from workers.git.mirror import open_source
from workers.git.repository import Repository

_LONGEST_LOCK_SECONDS = 10
_LONGEST_BACKOFF_SECONDS = 300


class Context:
    def __init__(self, redis: Redis, settings: Settings, variables: Variables) -> None:
        self.redis = redis
        self.settings = settings
        self.variables = variables
        self.account = Account(variables)
        self.records = Records(redis, settings)
        self.store = RedisStore(redis)
        self.desk = Desk(redis)

    def lock(self, name: str) -> AbstractContextManager[None]:
        return holding(self.redis, name, min(_LONGEST_LOCK_SECONDS, self.settings.service.lease_seconds))

    def backoff(self, failures: int) -> float:
        return min(self.settings.limits.backoff_seconds * 2.0 ** min(failures - 1, 20), _LONGEST_BACKOFF_SECONDS)

    def new_request(self, repo: str, origin: Origin) -> Request:
        settings = self.settings.repos[repo]
        settings = settings.model_copy(update={"url": consumer_url(repo, settings, self.variables)})
        return Request(repo=repo, settings=settings, limits=self.settings.limits, origin=origin)

    def consumer(self, repo: str, revisions: Iterable[str] = ()) -> Repository:
        """Its history with `revisions`, or without any, with its branches as they are now."""
        settings = self.settings.repos[repo]
        variables, token = self.variables, None
        if settings.private:
            token = self.account.fetch_token(repo) or variables.fetch_token or variables.github_token
        return open_source(consumer_url(repo, settings, variables), variables.state, revisions, token)

    def bisections_on(self, repo: str, thread: int) -> list[Bisection]:
        """Those that report there, newest first."""
        nightlies = map(self.store.find, self.records.load(NightlyReports, repo, thread).bisections)
        found = {each.id: each for each in [*self.store.on_thread(repo, thread), *nightlies] if each}
        return sorted(found.values(), key=lambda bisection: bisection.created, reverse=True)

    def running_on(self, repo: str, thread: int) -> list[Bisection]:
        return [bisection for bisection in self.bisections_on(repo, thread) if bisection.verdict is None]
