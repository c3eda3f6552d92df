"""A push that changes the pin supersedes a PR's bisections, and closing the PR cancels them."""

from github.PullRequest import PullRequest

from bot.github import replies
from bot.github.context import Context
from bot.github.events import PullChanged
from bot.github.pins import same_pin
from bot.github.pull_request import for_pull
from bot.github.records import Ask, Conversation
from bot.record.bisection import Bisection
from bot.record.request import Request
from workers.trial import TRUSTED


def follow(context: Context, event: PullChanged) -> None:
    """Cancel or replace the PR's running bisections, according to its present state."""
    running = [each for each in context.running_on(event.repo, event.thread) if each.request.pr == event.thread]
    if not running:
        return
    with context.account.repository(event.repo) as api:
        pull = api.get_pull(event.thread).complete()
    conversation = context.records.load(Conversation, event.repo, event.thread)
    for bisection in running:
        ask = conversation.asks.get(bisection.id, Ask())
        if pull.state == "closed":
            if ask.was_open:
                context.requests.cancel(bisection.id, replies.PULL_CLOSED)
        elif _outdated(context, event.repo, bisection.request, ask, pull):
            _supersede(context, bisection, pull)


def _outdated(context: Context, repo: str, request: Request, ask: Ask, pull: PullRequest) -> bool:
    """Whether the pin has changed since the request. One that named its own commits is never outdated."""
    asked_at = ask.head or request.head
    follows_the_pin = request.bad is None and request.revision is None
    return follows_the_pin and asked_at is not None and not same_pin(context, repo, asked_at, pull.head.sha)


def _supersede(context: Context, old: Bisection, pull: PullRequest) -> None:
    # What a fork pushes is code that nobody with write permission has asked to run.
    if old.request.trust != TRUSTED:
        context.requests.cancel(old.id, replies.SUPERSEDED_IN_FORK)
        return
    origin = old.request.origin.but(job=None, job_url=None)
    request = for_pull(old.request.but(origin=origin, target=None), pull, None)
    context.requests.submit(request, key=f"after:{old.id}:{len(old.earlier_rounds)}")
    context.requests.cancel(old.id, replies.SUPERSEDED)
