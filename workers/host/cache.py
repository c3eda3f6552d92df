"""What slots share on disk: the lock that says a thing is in use, when it was last used, and a cache's files."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from workers.presets.packages import CACHE_FOLDER
from workers.system.folders import last_change, stamp
from workers.system.locks import locked
from workers.system.state_folder import LOCKS_FOLDER

# How deep trimming looks. The walk recurses, and a build can nest folders without end.
_DEEPEST = 100
# Folders that are never trimmed file by file, since Bazel refuses to start from an installation that lacks one. So
# does a release's environment.
_INSTALLED = ("bazel", "bazelisk", CACHE_FOLDER)
_FOLDER_ONLY = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


@contextmanager
def cache_lock(cache: Path, *, to_delete: bool = False) -> Iterator[bool]:
    """The lock that trials share while they use a cache, a workspace or an image file. It also records the use."""
    lock = _lock_file(cache)
    if to_delete:
        is_new = not lock.exists()
        with locked(lock, wait=False) as unused:
            if is_new and unused:
                # Making the lock file is no use of the thing.
                os.utime(lock, (last_change(cache),) * 2)
            yield unused
        return
    with locked(lock, shared=True):
        stamp(lock)
        try:
            yield True
        finally:
            stamp(lock)


def last_use(path: Path) -> float:
    """When a trial last took or left the `cache_lock` of a path; with no lock file, when the path last changed."""
    return last_change(_lock_file(path)) or last_change(path)


def note_loss(cache: Path) -> None:
    """Say that a cache loses something which a finished build may need, such as its environment."""
    with suppress(OSError):
        _loss_file(cache).touch()


def last_loss(cache: Path) -> float:
    return last_change(_loss_file(cache))


def cached_files(root: Path) -> Iterator[tuple[Path, os.stat_result]]:
    """The files of one cache that can go singly. Bazel's own collector runs only in an idle server, which we end."""
    with suppress(OSError):
        for folder, children, names, descriptor in os.fwalk(root):
            depth = len(Path(folder).relative_to(root).parts)
            children[:] = [name for name in children if depth < _DEEPEST and (depth or name not in _INSTALLED)]
            for name in names:
                with suppress(OSError):
                    yield Path(folder, name), os.lstat(name, dir_fd=descriptor)


def unlink_cached(root: Path, file: Path) -> None:
    """Delete one of `cached_files`. By descriptor, since a running build could have swapped a folder for a link."""
    with ExitStack() as stack:
        folder = None
        for name in (str(root), *file.relative_to(root).parent.parts):
            folder = os.open(name, _FOLDER_ONLY, dir_fd=folder)
            stack.callback(os.close, folder)
        os.unlink(file.name, dir_fd=folder)


def _lock_file(path: Path) -> Path:
    """It lies where no build can reach it, and is never deleted, since another process may be waiting for it."""
    return path.parent.with_name(LOCKS_FOLDER) / path.name


def _loss_file(cache: Path) -> Path:
    return _lock_file(cache).with_suffix(".lost")
