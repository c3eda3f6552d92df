"""Which of the things that differ between a passing and a failing subject makes the difference.

Start from the passing subject, and give one factor after another its failing value. That is a line like any other,
and a step on it lies between two subjects that differ in one factor alone. A mix that cannot be judged says nothing.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from bot.inquiry.case import Case
from bot.inquiry.hunting.boundary import Boundary
from bot.inquiry.hunting.hunt import Hunt
from bot.inquiry.hunting.track import line_of
from bot.record.history import CONSUMER, XLA, Line, Subject
from bot.record.releases import RELEASES
from bot.record.verdict import Evidence


@dataclass(frozen=True)
class Factor:
    name: str
    take: Callable[[Subject, Subject], Subject]
    """The first subject, with the second's value of this factor."""


_XLA = Factor("XLA commit", lambda ours, theirs: ours.but(xla=theirs.xla))
_TREE = Factor("consumer tree", lambda ours, theirs: ours.but(tree=theirs.tree))
# Patches change in two steps, as those that both sides have may be the only ones that apply to both.
_DROPPED = Factor("patches", lambda ours, theirs: ours.but(patches=_common(theirs.patches, ours.patches)))
_ADDED = Factor("patches", lambda ours, theirs: ours.but(patches=theirs.patches))
_CONSUMER = Factor("consumer's commit", lambda ours, theirs: ours.but(tree=theirs.tree, patches=theirs.patches))
_DEPENDENCY = Factor("dependency", lambda ours, theirs: ours.but(dependency_commit=theirs.dependency_commit))


def _common(ours: tuple[str, ...], theirs: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(key for key in ours if key in theirs)


def _factors_of(line: Line) -> tuple[Factor, list[Factor]]:
    """The factor that a line moves, and the others that may differ between two neighbours on it."""
    if line.repository == CONSUMER:
        return _CONSUMER, [_XLA]
    if line.repository == XLA:
        return _XLA, [_DROPPED, _TREE, _ADDED]
    return _DEPENDENCY, [_DROPPED, _TREE, _XLA, _ADDED]


def isolate(step: Boundary) -> tuple[Boundary, Factor | None]:
    """The step between two subjects that differ in one factor alone, and that factor unless it is the line's own.

    Where no mix can part the factors, the step stays as it is, with its `differences`.
    """
    line = step.track.line
    if not (step.step and step.sides) or line.repository == RELEASES:
        return step, None
    good, bad = step.sides
    own, others = _factors_of(line)
    if own.take(good.subject, bad.subject) == bad.subject:
        return step, None
    for order in _orders(own, others):
        found, factor = _first_to_matter(step, good, bad, order, likeliest=own)
        if factor:
            alone = replace(step, good=found.good, bad=found.bad, confidence=found.confidence, slowdown=found.slowdown)
            return alone, None if factor is own else factor
    return replace(step, differences=_differences(step.track.case, line, good.subject, bad.subject)), None


def _orders(own: Factor, others: Sequence[Factor]) -> Iterator[list[Factor]]:
    """The line's own factor comes last at first, so that it is tried with the rest as it is where the failure shows."""
    for place in range(len(others), -1, -1):
        yield [*others[:place], own, *others[place:]]


def _first_to_matter(
    step: Boundary, good: Evidence, bad: Evidence, order: Sequence[Factor], likeliest: Factor
) -> tuple[Boundary, Factor | None]:
    track, mixes, moved = step.track, [good.subject], []
    for factor in order:
        if (mix := factor.take(mixes[-1], bad.subject)) != mixes[-1]:
            mixes.append(mix)
            moved.append(factor)
    commits = [bad.commit if mix.commit_of(track.line.repository) == bad.commit.sha else good.commit for mix in mixes]
    prior = [float(factor is likeliest) for factor in moved] if likeliest in moved else None
    line = line_of(mixes, commits, track.line)
    found = Hunt(track.case, line, "Changing one thing at a time", target=track.target, prior=prior).run()
    return found, moved[found.step - 1] if found.step else None


def _differences(case: Case, line: Line, good: Subject, bad: Subject) -> tuple[str, ...]:
    def described(subject: Subject) -> dict[str, str]:
        patches = (f"{case.history.patches[key].name} ({key[:6]})" for key in subject.patches)
        return {
            _XLA.name: subject.xla[:10] if line.repository != XLA else "",
            _TREE.name: (subject.tree or "")[:10],
            _ADDED.name: ", ".join(patches) or "none",
        }

    passing, failing = described(good), described(bad)
    differing = (name for name in passing if passing[name] != failing[name])
    return tuple(f"{name}: {passing[name]} where it passed, {failing[name]} where it failed" for name in differing)
