"""Apply patches, in order, to the files of a commit."""

import contextlib
from collections.abc import Iterator, Sequence

from workers.git.repository import Repository
from workers.git.snapshot import EXECUTABLE, TOTAL_BYTES, Snapshot
from workers.patches.bazel import apply_like_bazel
from workers.patches.model import Files, PatchedFile, PatchRejected, Refusal
from workers.patches.patch_flags import refused_flag, strip_count
from workers.patches.paths import check_diff, check_entries, check_layout, parents, paths_of
from workers.patches.tools import apply_with_tool
from workers.patches.unified import Diff
from workers.trial import Patch

# With more paths than this, the whole tree is listed instead. That is as quick, and keeps the command line short.
_MOST_PATHS_NAMED = 100


def touched_paths(patch: Patch) -> frozenset[str]:
    """The files that a patch reads, writes or deletes."""
    return paths_of(Diff(patch.content), strip_count(patch.tool, patch.args)) if patch.is_diff else frozenset()


def apply_patches(repository: Repository, commit: str, patches: Sequence[Patch]) -> Files:
    """The files that end up changed; None for a deleted one. Raises `PatchRejected` for the first that fails."""
    # Only a trial may find out what `patch_cmds` do.
    if not (patches := [patch for patch in patches if patch.is_diff]):
        return {}
    diffs = [_checked(patch) for patch in patches]
    named = [paths_of(diff, strip_count(patch.tool, patch.args)) for patch, diff in zip(patches, diffs, strict=True)]
    every_path = sorted(frozenset[str]().union(*named))
    snapshot = _snapshot(repository, commit, every_path)
    original = {path: _file(snapshot, path) for path in every_path}
    files = dict(original)
    for patch, diff, paths in zip(patches, diffs, named, strict=True):
        with _rejecting(patch):
            check_entries(paths, snapshot.entries)
            files |= _apply(patch, diff, {path: files[path] for path in paths})
            check_layout(files)
    return {path: file for path, file in files.items() if file != original.get(path)}


def rejection_of(repository: Repository, commit: str, patches: Sequence[Patch]) -> PatchRejected | None:
    """What `apply_patches` raises, or None if they all apply."""
    try:
        apply_patches(repository, commit, patches)
    except PatchRejected as rejected:
        return rejected
    return None


def _checked(patch: Patch) -> Diff:
    with _rejecting(patch):
        if (flag := refused_flag(patch.tool, patch.args)) is not None:
            raise Refusal(f"the flag {flag!r} is not known to be harmless")
        diff = Diff(patch.content)
        check_diff(diff)
        return diff


def _apply(patch: Patch, diff: Diff, before: Files) -> Files:
    if patch.tool == "bazel":
        after = apply_like_bazel(diff, strip_count(patch.tool, patch.args), before)
    else:
        after = apply_with_tool(patch, diff, before)
    if unchecked := after.keys() - before.keys():
        raise Refusal(f"it writes {min(unchecked)!r}, which its headers do not name clearly")
    return after


def _snapshot(repository: Repository, commit: str, paths: list[str]) -> Snapshot:
    snapshot = Snapshot(repository, commit, paths if len(paths) <= _MOST_PATHS_NAMED else (), TOTAL_BYTES)
    # Git lists nothing for a path under a link, so the first parent that it left out has to be asked for.
    unseen = {parent for path in paths for parent in parents(path) if parent not in snapshot.entries}
    if unseen and len(paths) <= _MOST_PATHS_NAMED:
        topmost = [path for path in unseen if path.rpartition("/")[0] not in unseen]
        snapshot = Snapshot(repository, commit, [*paths, *topmost], TOTAL_BYTES)
    snapshot.fetch(paths)
    return snapshot


def _file(snapshot: Snapshot, path: str) -> PatchedFile | None:
    content = snapshot.read(path)
    return None if content is None else PatchedFile(content, snapshot.entries[path].mode == EXECUTABLE)


@contextlib.contextmanager
def _rejecting(patch: Patch) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        raise PatchRejected(patch, str(refusal), refusal.output) from None
