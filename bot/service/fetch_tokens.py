"""Which token fetches a private repository, on the control host and on a build worker."""

import time

from bot.github.bot import GitHubBot
from bot.record.request import Request
from workers.config.errors import OutageError, UserError
from workers.config.settings import Settings
from workers.config.variables import Variables
from workers.presets.recipes import consumer_url

# After a failed request for a token, none is made for this many times as long as it took. The same thread advances
# every search, so a GitHub that hangs must not take more than a fifth of its time.
_REST_PER_SECOND_LOST = 4


class FetchTokens:
    def __init__(self, github: GitHubBot, settings: Settings, variables: Variables) -> None:
        self._github, self._settings, self._variables = github, settings, variables
        self._resting: tuple[float, str] = (0, "")

    def own(self, request: Request) -> str | None:
        """The token for the control worker's fetch.

        None unless the request's address is the configured one, since anyone who can write to Redis can edit a request.
        """
        repo = request.repo or ""
        configured = self._settings.repos.get(repo)
        if configured is None or request.settings.url != consumer_url(repo, configured, self._variables):
            return None
        return self._github.own_token(repo)

    def to_lend(self, repo: str) -> str | None:
        """A read-only token for a build worker, if the bot can make one. Raises `OutageError` while GitHub is down."""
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
