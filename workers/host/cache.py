"""Keep the shared build caches under their size cap."""

import os
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from config.presets.packages import CACHE_FOLDER, UNUSED_DAYS
from config.settings import DAY
from workers.system.folders import remove_tree
from workers.system.locks import locked

# Trimming below the cap spares the next trials another round.
_TRIM_TO = 0.9
# How deep trimming looks. The walk recurses, and a build can nest folders without end.
_DEEPEST = 100
# Folders that are never trimmed, since Bazel refuses to start from an installation that lacks a file. So
# does a release's environment, which goes as a whole once it has been unused for long.
_INSTALLED = ("bazel", "bazelisk", CACHE_FOLDER)


def cache_lock(cache: Path, *, to_delete: bool = False) -> AbstractContextManager[bool]:
    """The lock that trials share while they use a cache. Its file lies where no build can reach it."""
    return locked(cache.parent.with_name("cache-locks") / cache.name, wait=not to_delete, shared=not to_delete)


def trim_caches(state: Path, cap_bytes: float) -> None:
    """Delete the least recently used files. Bazel's own collector runs only in an idle server, which we never leave."""
    with locked(state / "caches.lock", wait=False) as taken:
        if not taken or not (root := state / "caches").is_dir():
            return
        _drop_unused_releases(root)
        files = sorted((_last_use(status), status.st_size, path) for path, _, status in _files(root))
        excess = sum(size for _, size, _ in files) - cap_bytes
        if excess <= 0:
            return
        excess += cap_bytes * (1 - _TRIM_TO)
        doomed = set()
        for _, size, path in files:
            if excess > 0:
                doomed.add(path)
                excess -= size
        # By descriptor, since a running build could swap a folder for a link between the two walks.
        for path, folder, _ in _files(root):
            if path in doomed:
                with suppress(OSError):
                    os.unlink(path.name, dir_fd=folder)


def _drop_unused_releases(root: Path) -> None:
    """A trial drops single environments. This frees the caches in which no trial runs any more."""
    for folder in root.glob(f"*/{CACHE_FOLDER}"):
        with suppress(OSError), cache_lock(folder.parent, to_delete=True) as idle:
            used = max(path.lstat().st_mtime for path in (folder, *folder.glob("environments/*")))
            if idle and time.time() - used > UNUSED_DAYS * DAY:
                remove_tree(folder)


def _last_use(status: os.stat_result) -> float:
    return max(status.st_mtime, status.st_atime)


def _files(root: Path) -> Iterator[tuple[Path, int, os.stat_result]]:
    for folder, children, names, descriptor in os.fwalk(root):
        depth = len(Path(folder).relative_to(root).parts)
        children[:] = [name for name in children if depth <= _DEEPEST and not (depth == 1 and name in _INSTALLED)]
        for name in names:
            with suppress(OSError):
                yield Path(folder, name), descriptor, os.lstat(name, dir_fd=descriptor)
