"""The two questions about a consumer's pin that decide whether an event matters."""

from bot.github.context import Context
from workers.config.errors import UnavailableError, UserError
from workers.config.settings import PinRule
from workers.git.repository import Repository
from workers.pins import find_pin


def same_pin(context: Context, repo: str, first: str, second: str) -> bool:
    """Whether two commits of the consumer pin the same XLA commit."""
    if first == second:
        return True
    consumer, rule = context.consumer(repo, [first, second]), context.settings.repos[repo].pin
    return _pin(consumer, first, rule) == _pin(consumer, second, rule)


def moves_pin(context: Context, repo: str, base: str, head: str) -> bool:
    """Whether `head` pins another XLA commit than its merge base with `base` does."""
    consumer, rule = context.consumer(repo, [base, head]), context.settings.repos[repo].pin
    fork_point = consumer.merge_base(base, head)
    old, new = _pin(consumer, fork_point or head, rule), _pin(consumer, head, rule)
    return None not in (old, new) and old != new


def _pin(consumer: Repository, commit: str, rule: PinRule | None) -> str | None:
    try:
        return find_pin(consumer, consumer.resolve(commit), rule).commit
    except UnavailableError:
        raise
    except UserError:
        return None
