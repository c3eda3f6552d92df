"""The two questions about a consumer's pin that decide whether an event matters."""

from bot.github.context import Context
from bot.history.sources import Sources
from bot.record.history import History
from bot.record.request import Origin
from workers.config.errors import UnavailableError, UserError
from workers.git.repository import Repository
from workers.pins import find_pin


def same_pin(context: Context, repo: str, first: str, second: str) -> bool:
    """Whether two commits of the consumer pin the same commits of XLA and of the projects on the way."""
    if first == second:
        return True
    consumer = context.consumer(repo, [first, second])
    return _pin(context, repo, consumer, first) == _pin(context, repo, consumer, second)


def moves_pin(context: Context, repo: str, base: str, head: str) -> bool:
    """Whether `head` pins other commits than its merge base with `base` does."""
    consumer = context.consumer(repo, [base, head])
    old, new = (_pin(context, repo, consumer, commit) for commit in (consumer.merge_base(base, head) or head, head))
    return None not in (old, new) and old != new


def _pin(context: Context, repo: str, consumer: Repository, commit: str) -> tuple[str, ...] | None:
    request = context.new_request(repo, Origin(kind="auto"))
    projects = Sources(request, History(), context.variables.state, lambda: context.own_token(repo)).projects
    try:
        pin = find_pin(consumer, consumer.resolve(commit), request.settings.pin, projects)
    except UnavailableError:
        raise
    except UserError:
        return None
    return pin.commit, *(link.commit for link in pin.through)
