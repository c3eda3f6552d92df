"""Which token fetches a private repository, on the control host and on a build worker."""

import time

from bot.github.bot import GitHubBot
from bot.record.request import Request
from config.errors import OutageError, UserError
from config.recipes import consumer_url
from config.settings import Settings
from config.variables import Variables

# Tokens are lent by the thread that moves every search on, so a GitHub that hangs gets a fifth of its time at most.
_REST_PER_SECOND_LOST = 4


class FetchTokens:
    def __init__(self, github: GitHubBot, settings: Settings, variables: Variables) -> None:
        self._github, self._settings, self._variables = github, settings, variables
        self._resting: tuple[float, str] = (0, "")

    def own(self, request: Request) -> str | None:
        """A record comes from Redis, so only the config says where a credential may go."""
        repo = request.repo or ""
        configured = self._settings.repos.get(repo)
        if configured is None or request.settings.url != consumer_url(repo, configured, self._variables):
            return None
        return self._github.own_token(repo)

    def to_lend(self, repo: str) -> str | None:
        """Only ever a read-only one. Raises `OutageError` while GitHub cannot make it."""
        started, (until, why) = time.monotonic(), self._resting
        if started < until:
            raise OutageError(why)
        try:
            return self._github.fetch_token(repo) if repo in self._settings.repos else None
        except OutageError as error:
            self._resting = time.monotonic() + _REST_PER_SECOND_LOST * (time.monotonic() - started), str(error)
            raise
        except UserError:
            # The worker may have a token of its own, or need no fetch.
            return None
