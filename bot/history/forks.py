"""A dependency's pin that lies off the main line: where it was forked, and what the fork adds."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from bot.history.setups import change_points
from bot.record.history import History
from workers.git.ranges import descendants
from workers.git.repository import Commit, Repository
from workers.patches import touched_paths
from workers.patches.apply import rejection_of
from workers.trial import Patch

# Each is tried wherever one of its files changes, so a longer fork is carried as one patch.
_MOST_PATCHES = 20


class Fork(NamedTuple):
    base: str
    tip: str


def fork_between(repository: Repository, first: str, second: str) -> Fork | None:
    """Of two commits that have grown apart, the one with fewer commits of its own. None if they are in line."""
    base = repository.merge_base(first, second)
    if base is None or base in (first, second):
        return None
    return Fork(base, min(first, second, key=lambda tip: int(repository.run("rev-list", "--count", f"{base}..{tip}"))))


def fork_patches(repository: Repository, dependency: str, fork: Fork) -> list[Patch]:
    """The patches that turn the fork's base into its tip."""
    own = descendants(repository, fork.base, fork.tip)
    steps = own if 0 < len(own) <= _MOST_PATCHES else [fork.tip]
    diffs = {after: repository.diff(before, after) for before, after in pairwise([fork.base, *steps])}
    return [
        Patch(name=f"{dependency}-{commit[:10]}.patch", content=diff, tool="git", checkout="dependency")
        for commit, diff in diffs.items()
        if diff
    ]


def where_they_apply(
    repository: Repository, commits: Sequence[Commit], patches: Sequence[Patch]
) -> Iterator[tuple[int, tuple[str, ...]]]:
    """Each position of a line from which another set of the patches applies, with their keys."""
    paths = {path for patch in patches for path in touched_paths(patch)}
    before = None
    for start in sorted({0, *change_points(repository, commits, paths)} - {len(commits)}):
        kept: list[Patch] = []
        for patch in patches:
            if not rejection_of(repository, commits[start].sha, [*kept, patch]):
                kept.append(patch)
        if kept != before:
            yield start, tuple(patch.id for patch in kept)
        before = kept


def fork_notes(history: History, name: str) -> tuple[str, ...]:
    """The note that a dependency's line was searched with a fork's commits on top, if it was."""
    line = history.lines.get(name)
    keys = [key for stretch in line.stretches for key in stretch.setups[0].patches] if line else []
    patches = dict.fromkeys(patch.name for key in keys if (patch := history.patches[key]).checkout != "xla")
    if not (line and patches):
        return ()
    base = line.commits[-1 if line.newest_first else 0].sha
    return (
        f"XLA's {name} pin is on a fork, so the search began where that branches off, at {base[:10]}. "
        f"The fork's own changes were added wherever they apply ({', '.join(patches)}); a new pin may need them too.",
    )
