"""Which of the things that differ between a passing and a failing subject makes the difference.

Start from the passing subject, and give one factor after another its failing value. That is a line like any other,
and a step on it lies between two subjects that differ in one factor alone. A mix that cannot be judged says nothing.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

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
_TREE = Factor("consumer tree", lambda ours, theirs: ours.but(tree=theirs.tree, via=theirs.via))
# Patches change in two steps, as those that both sides have may be the only ones that apply to both.
_DROPPED = Factor("patches", lambda ours, theirs: ours.but(patches=_common(theirs.patches, ours.patches)))
_ADDED = Factor("patches", lambda ours, theirs: ours.but(patches=theirs.patches))
_DEPENDENCY = Factor("dependency", lambda ours, theirs: ours.but(dependency_commit=theirs.dependency_commit))


def _common(ours: tuple[str, ...], theirs: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(key for key in ours if key in theirs)


def _level_of(line: Line, subject: Subject) -> int | None:
    """For a line whose commits have pins of their own, how far in it lies: 0 for the consumer, 1 for what that pins."""
    depth = subject.depth_of(line.repository)
    return 0 if line.repository == CONSUMER else None if depth is None else depth + 1


def _take_levels(ours: Subject, theirs: Subject, levels: range) -> Subject:
    """With their commit at each of the levels, of which XLA is the last. Patches come from the levels further out."""
    if list(ours.on_the_way) != list(theirs.on_the_way):
        # The ways to XLA do not match level by level, so all but XLA's own commit changes as one.
        return ours.but(xla=theirs.xla) if levels.start else theirs.but(xla=ours.xla)
    via = []
    for level, (our, their) in enumerate(zip(ours.via, theirs.via, strict=True), 1):
        patches = their.patches if level - 1 in levels else our.patches
        via.append(our.but(commit=their.commit if level in levels else our.commit, patches=patches))
    return ours.but(
        tree=theirs.tree if 0 in levels else ours.tree,
        via=tuple(via),
        xla=theirs.xla if len(via) + 1 in levels else ours.xla,
    )


def _own_commit(ours: Subject, theirs: Subject, level: int) -> Subject:
    return _take_levels(ours, theirs, range(level, level + 1)).but(patches=theirs.patches)


def is_one_commit(step: Boundary) -> bool:
    """Whether the two sides differ only in the line's commit, and in what that commit pins."""
    if step.sides is None:
        return False
    good, bad = (side.subject for side in step.sides)
    level = _level_of(step.track.line, bad)
    return level is not None and (level == 0 or _take_levels(good, bad, range(level)) == good)


def _factors_of(line: Line, bad: Subject) -> tuple[Factor, list[Factor]]:
    """The factor that a line moves, and the others that may differ between two neighbours on it."""
    if (level := _level_of(line, bad)) is not None:
        pinned = Factor("pins", partial(_take_levels, levels=range(level + 1, len(bad.via) + 2)))
        outer = Factor(_TREE.name, partial(_take_levels, levels=range(level)))
        return Factor(line.repository, partial(_own_commit, level=level)), [pinned, outer] if level else [pinned]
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
    own, others = _factors_of(line, bad.subject)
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
            **{name: commit[:10] for name, commit in subject.on_the_way.items() if name != line.repository},
            _XLA.name: subject.xla[:10] if line.repository != XLA else "",
            _TREE.name: (subject.tree or "")[:10],
            _ADDED.name: ", ".join(patches) or "none",
        }

    passing, failing = described(good), described(bad)
    differing = (name for name in passing if passing[name] != failing.get(name, passing[name]))
    return tuple(f"{name}: {passing[name]} where it passed, {failing[name]} where it failed" for name in differing)
