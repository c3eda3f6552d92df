"""The service's one handle on GitHub."""

from redis import Redis

from bot.github.client import GONE, unless_refused
from bot.github.context import Context
from bot.github.dispatch import Dispatcher
from bot.github.inbox import Inbox
from bot.github.publisher import Publisher
from bot.github.pull_request import find_failure, for_pull
from bot.github.recovery import Recovery
from bot.record.request import Request
from workers.config.errors import UserError
from workers.config.settings import Settings
from workers.config.variables import Variables
from workers.queue.jobs import enqueue


class GitHubBot:
    """The control worker's entry. `receive`, `publish` and `tick` share a thread, and raise only for Redis."""

    def __init__(self, redis: Redis, settings: Settings, variables: Variables) -> None:
        self._context = Context(redis, settings, variables)
        inbox = Inbox(redis, settings)
        self._publisher = Publisher(self._context)
        self._dispatcher = Dispatcher(self._context, self._publisher, inbox)
        self._checker = Dispatcher(self._context, self._publisher, self._context.pin_checks)
        self._recovery = Recovery(redis, settings, self._context.account, inbox)

    def receive(self) -> None:
        """Handle the events that wait in the inbox."""
        self._dispatcher.run()

    def publish(self, bisection_id: str) -> None:
        """Bring one bisection's comment up to date, unless it was edited too recently."""
        self._publisher.publish(bisection_id)

    def tick(self) -> None:
        """Do what has waited long enough, and what a crash or an outage left undone."""
        self._recovery.run_if_due()
        self._dispatcher.run()
        self._publisher.flush()
        if self._context.pin_checks.due(1):
            enqueue(self._context.redis, "check")

    def check_pins(self) -> None:
        """Check the PRs that wait for it. It has a thread of its own, as it reads much history."""
        self._checker.run()

    def complete(self, request: Request) -> Request:
        """Fill in a request that names only its PR."""
        if request.repo is None or request.pr is None:
            return request
        with unless_refused(*GONE), self._context.account.repository(request.repo) as api:
            pull = api.get_pull(request.pr).complete()
            failure = None if request.target else find_failure(api, pull, request.limits.log_mb)
            return for_pull(request, pull, failure)
        raise UserError(
            f"{request.repo} has no pull request {request.pr} that the bot can see; check the number and the token."
        )

    def fetch_token(self, repo: str) -> str | None:
        """As an App, a token that can only read this repository's contents, with 20 minutes or more to live."""
        return self._context.account.fetch_token(repo)

    def forget_fetch_token(self, repo: str) -> None:
        self._context.account.forget_fetch_token(repo)

    def own_token(self, repo: str) -> str | None:
        """The token for the control worker's own fetches. It may be able to write."""
        return self._context.own_token(repo)
