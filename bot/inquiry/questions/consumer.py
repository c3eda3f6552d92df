"""The search from the outside in: the consumer's commits, then those of each project that the step found moves."""

from functools import partial

from bot.history.lines import lay_out_between, lay_out_consumer, lay_out_project
from bot.inquiry.case import Case
from bot.inquiry.hunting.boundary import Boundary
from bot.inquiry.hunting.hunt import Hunt
from bot.inquiry.questions.answering import answer
from bot.inquiry.questions.commands import require_command
from bot.record.history import CONSUMER, XLA, Line
from bot.record.verdict import Verdict
from workers.config.model import digest

# How much of the prior goes to the pin updates, for the XLA commits that they bring in.
_XLAS_SHARE = 0.6
_INSIDE = "Searching inside the pin update"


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


def brought_in(found: Boundary, line: Line) -> range | None:
    """The positions of XLA's line that the consumer's commits at a boundary bring in. None if they are not in a row."""
    updates = found.track.line.pin_updates_on(line)
    spans = [updates[at] for at in found.positions if at in updates]
    if not any(spans) and (found.step or not spans):
        return range(0)
    return range(min(span.start for span in spans), max(span.stop for span in spans)) if all(spans) else None


def inside_update(found: Boundary, line: Line) -> Verdict | None:
    """What a search of the XLA commits that were brought in finds, if it says more than the consumer's boundary."""
    if not (brought := brought_in(found, line)):
        return None
    verdict = answer(Hunt(found.track.case, line, _INSIDE, XLA, start=brought.start - 1, end=brought.stop - 1))
    if verdict.kind in ("culprit", "range") and found.step:
        update = found.track.line.commits[found.step].sha[:10]
        return verdict.noting(f"The consumer took it in with its pin update {update}.")
    return verdict if verdict.kind == "culprit" else None


def on_the_way(own: Hunt | None) -> Verdict | None:
    """A culprit that the consumer took in by moving a project between itself and XLA."""
    if own is None:
        return None
    good, bad = own.case.ends.good_subject, own.case.ends.bad_subject
    if not (good and bad) or good.on_the_way == bad.on_the_way:
        return None
    require_command(own.track)
    return _further_in(own.run())


def _further_in(found: Boundary, depth: int = 0) -> Verdict | None:
    """The culprit among what a boundary's sides pin from `depth` inward. None if the cause lies further out."""
    if found.sides is None:
        return None
    case, (good, bad) = found.track.case, (side.subject for side in found.sides)
    if not good.via or list(good.on_the_way) != list(bad.on_the_way):
        return None
    moved = next((at for at in range(depth, len(bad.via)) if good.via[at].commit != bad.via[at].commit), None)
    if moved is not None:
        name, old, new = bad.via[moved].name, good.via[moved].commit, bad.via[moved].commit
        lay_out = partial(lay_out_project, name=name, good=old, bad=new, sides=(bad, good))
    elif depth and good.xla != bad.xla:
        name, lay_out = XLA, partial(lay_out_between, ends=case.ends, good=good, bad=bad)
    else:
        return None
    key = f"{name} in the update {digest(good, bad)[:8]}"
    hunt = Hunt(case, case.line(key, lay_out), _INSIDE, key)
    if (found := hunt.run()).sides is None:
        return None
    inner = None if moved is None else _further_in(found, moved + 1)
    if inner and (inner.commit or not found.step):
        return inner
    verdict = answer(hunt)
    return verdict if verdict.commit or verdict.kind == "range" else None
