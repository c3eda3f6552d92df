"""The things that may differ between two source builds, and subjects that take some of them from each."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from bot.record.history import CONSUMER, XLA, History, Line, Subject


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


def is_one_commit(line: Line, good: Subject, bad: Subject) -> bool:
    """Whether the two differ only in the line's commit, and in what that commit pins."""
    level = _level_of(line, bad)
    return level is not None and (level == 0 or _take_levels(good, bad, range(level)) == good)


def factors_of(line: Line, bad: Subject) -> tuple[Factor, list[Factor]]:
    """The factor that a line moves, and the others that may differ between two neighbours on it."""
    if (level := _level_of(line, bad)) is not None:
        pinned = Factor("pins", partial(_take_levels, levels=range(level + 1, len(bad.via) + 2)))
        outer = Factor(_TREE.name, partial(_take_levels, levels=range(level)))
        return Factor(line.repository, partial(_own_commit, level=level)), [pinned, outer] if level else [pinned]
    if line.repository == XLA:
        return _XLA, [_DROPPED, _TREE, _ADDED]
    return _DEPENDENCY, [_DROPPED, _TREE, _XLA, _ADDED]


def differences(history: History, line: Line, good: Subject, bad: Subject) -> tuple[str, ...]:
    def described(subject: Subject) -> dict[str, str]:
        patches = (f"{history.patches[key].name} ({key[:6]})" for key in subject.patches)
        return {
            **{name: commit[:10] for name, commit in subject.on_the_way.items() if name != line.repository},
            _XLA.name: subject.xla[:10] if line.repository != XLA else "",
            _TREE.name: (subject.tree or "")[:10],
            _ADDED.name: ", ".join(patches) or "none",
        }

    passing, failing = described(good), described(bad)
    differing = (name for name in passing if passing[name] != failing.get(name, passing[name]))
    return tuple(f"{name}: {passing[name]} where it passed, {failing[name]} where it failed" for name in differing)
