"""The search along the consumer's own commits."""

from functools import partial

from bot.history.lines import lay_out_consumer
from bot.inquiry.case import Case
from bot.inquiry.hunting.hunt import Hunt
from bot.record.history import CONSUMER, XLA, Line

# How much of the prior goes to the pin updates, for the XLA commits that they bring in.
_XLAS_SHARE = 0.6


def consumer_line(case: Case) -> Line | None:
    """The consumer's commits from the base to the head, if the question has any."""
    ends = case.ends
    if ends.base in (None, ends.head) or case.request.mode != "culprit" or ends.good_subject is None:
        return None
    return case.line(CONSUMER, partial(lay_out_consumer, ends=ends))


def consumer_hunt(case: Case, consumer: Line, xla: Line) -> Hunt:
    """A pin update is as suspect as the XLA commits that it brings in."""
    own, brought = _prior(case, CONSUMER, consumer), _prior(case, XLA, xla)
    updates = consumer.pin_updates_on(xla)
    prior = [
        (1 - _XLAS_SHARE) * weight + _XLAS_SHARE * sum(brought[position - 1] for position in updates.get(at, ()))
        for at, weight in enumerate(own, 1)
    ]
    return Hunt(case, consumer, "Searching the consumer's own commits", CONSUMER, prior=prior)


def _prior(case: Case, name: str, line: Line) -> tuple[float, ...]:
    ranked = case.ranking(name, target).prior if (target := case.bisection.target) else ()
    return ranked or (1 / line.size,) * line.size
