"""Which consumer tree and which patches can build each commit of a range, found out before any build."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path, PurePosixPath

from bot.history.sources import Sources
from bot.record.history import Ends, PatchFailure, Stretch
from workers.config.errors import reading_file
from workers.diagnosis import diagnose_text
from workers.git.repository import Commit, Repository
from workers.patches import PatchRejected, touched_paths
from workers.patches.apply import rejection_of
from workers.trial import Patch

_LOAD = re.compile(r'^load\(\s*"@(xla|tsl)//([\w/.-]*):([\w/.-]+)"', re.MULTILINE)
_ROOTS = {"xla": "", "tsl": "third_party/tsl"}


def change_points(repository: Repository, commits: Sequence[Commit], paths: Collection[str]) -> set[int]:
    """The positions, in a line of either direction, at which one of `paths` may differ from the position before."""
    if not paths:
        return set()
    span = f"{commits[0].sha}...{commits[-1].sha}"
    changed = set(repository.run("rev-list", "--first-parent", span, "--", *sorted(paths)).split())
    forward = repository.is_ancestor(commits[0].sha, commits[-1].sha)
    return {position + (not forward) for position, commit in enumerate(commits) if commit.sha in changed}


def rejection(sources: Sources, commit: str, patches: Sequence[str]) -> PatchRejected | None:
    """Why the patches with these keys do not apply to a commit of XLA. None if they do."""
    return rejection_of(sources.xla, commit, [sources.history.patches[key] for key in patches]) if patches else None


def plan_stretches(sources: Sources, ends: Ends, commits: Sequence[Commit]) -> list[Stretch]:
    """Cut a line into stretches, within each of which the same consumer trees and patches are worth trying.

    A patch or a `load()` can start or stop working only where one of its files changes, so only those commits are
    examined, and each begins a stretch unless nothing changed for it.
    """
    assert ends.bad_subject
    head, base = ends.bad_subject, ends.good_subject or ends.bad_subject
    # The base is a fallback only where it differs from the head by more than XLA's commit.
    differs = ends.other_changes or head.via != base.via
    sides = [head, base] if differs and sources.request.mode != "fix" else [head]
    loads = {side.tree: _loaded_files(sources, side.tree) for side in sides} if len(sides) > 1 else {}
    fixups = _fixups(sources, commits)
    keys = {*head.patches, *base.patches}
    paths = {path for key in keys for path in touched_paths(sources.history.patches[key])}.union(*loads.values())
    starts = {0, *change_points(sources.xla, commits, paths)}
    starts |= {edge for _, covered in fixups for edge in (covered.start, covered.stop)}
    stretches: list[Stretch] = []
    for start in sorted(start for start in starts if start < len(commits)):
        commit = commits[start].sha
        extra = tuple(key for key, covered in fixups if start in covered)
        # The patch sets that apply whole, the head's first. Failing that, as many single patches as do.
        whole = [keys for keys in dict.fromkeys((head.patches, base.patches)) if not rejection(sources, commit, keys)]
        fitting = head.patches if head.patches in whole else _one_by_one(sources, commit, (), head.patches)
        usable = whole[0] if whole else _one_by_one(sources, commit, fitting, base.patches)
        # A tree that loads a missing file cannot build, but custom commands may not load it, so it is only tried last.
        ordered = sorted(sides, key=lambda side: not _all_exist(sources.xla, commit, loads.get(side.tree, ())))
        trees = [(side, side.patches if side.patches in whole else usable) for side in ordered]
        stretch = Stretch(
            start=start,
            setups=tuple(head.but(tree=side.tree, via=side.via, patches=keys + extra) for side, keys in trees),
            applicable=tuple(keys + extra for keys in whole),
            rejected=tuple(sources.history.patches[key].name for key in head.patches if key not in fitting),
        )
        if not stretches or stretches[-1].but(start=start) != stretch:
            stretches.append(stretch)
    return stretches


def find_patch_failure(sources: Sources, ends: Ends, rejected: Sequence[str]) -> PatchFailure | None:
    """If the head's patches do not apply at the bad end, that is how its CI failed, unless a log says otherwise."""
    target, bad = sources.request.target, ends.bad_subject
    if not rejected or bad is None or (target.key.kind != "patch" if target else sources.request.bad):
        return None
    if target:
        text = " ".join((target.key.error, target.key.excerpt))
        named = [name for name in rejected if PurePosixPath(name).name in text]
        return PatchFailure(name=(named or rejected)[0], diagnosis=target)
    failure = rejection(sources, bad.xla, bad.patches)
    return PatchFailure(name=failure.patch.name, diagnosis=diagnose_text(failure.log)) if failure else None


def _one_by_one(sources: Sources, commit: str, kept: tuple[str, ...], offered: Sequence[str]) -> tuple[str, ...]:
    known = sources.history.patches
    for key in offered:
        is_new = all(known[key].name != known[other].name for other in kept)
        if is_new and not rejection(sources, commit, (*kept, key)):
            kept += (key,)
    return kept


def _loaded_files(sources: Sources, tree: str | None) -> set[str]:
    workspace = (sources.consumer.read(tree, "WORKSPACE") if tree else None) or b""
    loads = _LOAD.findall(workspace.decode(errors="replace"))
    paths = {PurePosixPath(_ROOTS[name], package, file) for name, package, file in loads}
    return {str(path) for path in paths if ".." not in path.parts and not path.is_absolute()}


def _all_exist(xla: Repository, commit: str, paths: Collection[str]) -> bool:
    return not paths or len(xla.run("ls-tree", "--name-only", commit, "--", *paths).splitlines()) == len(paths)


def _fixups(sources: Sources, commits: Sequence[Commit]) -> list[tuple[str, range]]:
    """The key of each configured fix-up patch that bears on the line, with the positions that get it."""
    xla, fixups = sources.xla, []
    for fixup in sources.request.settings.fixups:
        with reading_file(f"the fix-up patch {fixup.patch}", "correct `fixups`"):
            patch = Patch(name=Path(fixup.patch).name, content=Path(fixup.patch).read_bytes())
        covered = {commit.sha for commit in commits}
        if fixup.last:
            covered &= set(xla.run("rev-list", xla.resolve(fixup.last, "A fix-up's `last`"), "--").split())
        if fixup.first:
            first = xla.resolve(fixup.first, "A fix-up's `first`")
            tips = (commits[0].sha, commits[-1].sha)
            covered &= {first, *xla.run("rev-list", "--ancestry-path", f"^{first}", *tips, "--").split()}
        if positions := [position for position, commit in enumerate(commits) if commit.sha in covered]:
            fixups.append((sources.history.keep(patch), range(positions[0], positions[-1] + 1)))
    return fixups
