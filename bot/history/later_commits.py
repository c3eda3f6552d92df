"""What history says about a proven commit: the pins it moves, and the ways out."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bot.history.explanations import api_changes
from bot.history.pin_updates import update_that_brought
from bot.history.sources import Sources
from bot.record.history import Aftermath, ApiChange, DependencyMove, Ends, Subject
from bot.record.verdict import Evidence
from bot.suspects import rank_fixes, reverts
from workers.diagnosis import Diagnosis
from workers.git.errors import GitError
from workers.git.ranges import descendants
from workers.git.repository import Repository
from workers.host.checkout import write_patched_tree
from workers.patches import PatchRejected, apply_patches
from workers.patches.apply import rejection_of
from workers.pins import dependency_pins
from workers.trial import Patch

# Ranking reads every diff, and a fix that is likely at all comes within weeks.
_FIX_HORIZON = 1000
_LIKELY = 0.3


def dependency_moves(xla: Repository, before: str, after: str) -> dict[str, DependencyMove]:
    old, new = dependency_pins(xla, before), dependency_pins(xla, after)
    return {
        name: DependencyMove(name=name, old=old[name].revision, new=pin.revision, url=pin.url)
        for name, pin in new.items()
        if name in old
    }


def aftermath_of(
    sources: Sources, ends: Ends, commit: str, side: Evidence | None, target: Diagnosis | None, *, is_fix: bool
) -> Aftermath:
    """What a proven commit moves and changes for its failing `side`, and what reverts it or probably mends `target`."""
    xla, changes = sources.xla, tuple[ApiChange, ...]()
    if target and side and side.failure and not is_fix:
        changes = api_changes(sources, ends, side.subject, side.failure)
    if any(change.in_consumer for change in changes):
        target = None  # No fix is looked for where it is the consumer that has to follow.
    moves = dependency_moves(xla, xla.find(f"{commit}^") or commit, commit).values()
    found = _ways_out(xla, commit, commit, None) if is_fix else _ways_out(xla, commit, ends.bad or commit, target)
    if ends.head and sources.request.is_nightly and not is_fix:
        found = found.but(brought_in_by=update_that_brought(sources, ends.head, commit))
    return found.but(moves=tuple(move for move in moves if move.old != move.new), api_changes=changes)


def _ways_out(xla: Repository, culprit: str, bad: str, target: Diagnosis | None) -> Aftermath:
    since = bad if xla.is_ancestor(culprit, bad) else culprit
    later = descendants(xla, since, "HEAD")
    if not later:
        return Aftermath()
    if revert := reverts(xla, since, later[-1]).get(culprit):
        return Aftermath(revert=xla.describe(revert))
    best = rank_fixes(xla, since, later[:_FIX_HORIZON][-1], target, culprit).suspects[:1] if target else ()
    if best and best[0].probability >= _LIKELY and best[0].reasons:
        return Aftermath(likely_fix=xla.describe(best[0].commit), fix_reasons=best[0].reasons)
    return Aftermath()


def undoing_diff(sources: Sources, commit: str, onto: str) -> bytes:
    """The commit's diff backward, less the files where that no longer applies at `onto`.

    Part of it may be enough to lift a break, and any proof made with it has it on both sides.
    """
    files = re.split(rb"^(?=diff --git )", sources.xla.diff(commit, f"{commit}^"), flags=re.MULTILINE)
    patches = (Patch(name="undo", content=diff) for diff in files if diff)
    return b"".join(patch.content for patch in patches if not rejection_of(sources.xla, onto, [patch]))


def transplanted_diff(sources: Sources, commit: str, ends: Ends, *, revert: bool) -> bytes:
    """A commit reverted or picked on the bad pin, to go at the end of the consumer's patches. Empty on a conflict."""
    assert ends.bad_subject
    xla = sources.xla
    change = xla.diff(commit, f"{commit}^") if revert else xla.diff(f"{commit}^", commit)
    if not change:
        return b""
    with _scratch(xla) as scratch, suppress(GitError, PatchRejected):
        before = _patched_tree(sources, scratch, ends.bad_subject)
        scratch.run("apply", "--cached", "--3way", "--whitespace=nowarn", stdin=change)
        return scratch.diff(before, scratch.run("write-tree"))
    return b""


def diff_between(sources: Sources, before: Subject, after: Subject) -> bytes:
    """One patch that does what the further patches of `after` do."""
    with _scratch(sources.xla) as scratch:
        return scratch.diff(_patched_tree(sources, scratch, before), _patched_tree(sources, scratch, after))


def _patched_tree(sources: Sources, scratch: Repository, subject: Subject) -> str:
    patched = apply_patches(sources.xla, subject.xla, [sources.history.patches[key] for key in subject.patches])
    return write_patched_tree(scratch, subject.xla, patched)


@contextmanager
def _scratch(xla: Repository) -> Iterator[Repository]:
    """The repository with new objects and the index kept elsewhere, since it may be the user's own."""
    with tempfile.TemporaryDirectory() as folder:
        yield xla.with_env(
            GIT_OBJECT_DIRECTORY=folder,
            GIT_ALTERNATE_OBJECT_DIRECTORIES=str(xla.object_folders()[0]),
            GIT_INDEX_FILE=str(Path(folder, "index")),
        )
