"""What in a state folder can be deleted, and how to do so safely. Whatever is not listed here always stays.

Mirrors are not: they hold commits that a force push has taken from the remote, and their readers take no lock.
"""

import os
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from workers.config.settings import DAY
from workers.host.cache import cache_lock, cached_files, last_use, note_loss, unlink_cached
from workers.host.disk_watch import announce_deletion
from workers.host.slot import LEAST_FREE_BYTES
from workers.presets.packages import CACHE_FOLDER, DOWNLOADS_FOLDER
from workers.system import state_folder
from workers.system.folders import free_bytes, remove_tree

Kind = Literal["workspace", "cache", "image", "environment", "cached file", "kept files"]


@dataclass(frozen=True, slots=True)
class Disposable:
    kind: Kind
    path: Path
    used: float
    owner: Path
    """What a user of it holds the `cache_lock` of."""
    status: os.stat_result | None = None
    """Of a cached file."""

    @property
    def half_deleted(self) -> bool:
        return self.path.suffix == state_folder.HALF_DELETED


def wholes(state: Path) -> list[Disposable]:
    """The workspaces, the caches and the image files.

    An image counts as in use for a day after its last trial, as its bisection could not go on with another pull's.
    """
    paths: dict[Kind, list[Path]] = {
        "workspace": state_folder.workspaces(state),
        "cache": state_folder.caches(state),
        "image": state_folder.images(state),
    }
    found = (Disposable(kind, path, last_use(path), path) for kind in paths for path in paths[kind])
    return [thing for thing in found if thing.kind != "image" or thing.used < time.time() - DAY]


def environments_in(cache: Path) -> Iterator[Disposable]:
    """The step that installs a release touches its environment, whether or not it had to make it."""
    for path in cache.glob(f"{CACHE_FOLDER}/environments/*"):
        with suppress(OSError):
            yield Disposable("environment", path, path.lstat().st_mtime, cache)


def releases_unused_since(cache: Path, when: float) -> list[Disposable]:
    """The environments that no trial has used since then. If that is all, uv's wheels and Pythons go with them."""
    environments, folder = list(environments_in(cache)), cache / CACHE_FOLDER
    unused = [thing for thing in environments if thing.used < when]
    if unused == environments and os.path.lexists(folder) and last_use(folder) < when:
        return [Disposable("environment", folder, last_use(folder), cache)]
    return unused


def files_in(cache: Path) -> Iterator[Disposable]:
    for path, status in cached_files(cache):
        yield Disposable("cached file", path, max(status.st_mtime, status.st_atime), cache, status)


def kept_files(state: Path) -> Iterator[Disposable]:
    """The archives of `run`, each named after its trial, whose id begins with its bisection's."""
    for path in state_folder.kept_archives(state):
        yield Disposable("kept files", path, last_use(path), path.with_name(path.name.partition("-")[0]))


def keeping_files_of(state: Path, bisection: str) -> AbstractContextManager[bool]:
    """The lock under which a bisection's kept files stay."""
    return cache_lock(state / "kept" / bisection)


def is_in_use(owner: Path) -> bool:
    with cache_lock(owner, to_delete=True) as unused:
        return not unused


def dispose(state: Path, thing: Disposable, *, even_in_use: bool = False) -> bool:
    """Delete a thing unless it is in use or has been since it was listed, and say whether it went."""
    claim = nullcontext(True) if even_in_use else cache_lock(thing.owner, to_delete=True)
    with suppress(OSError), claim as unused:
        if not unused:
            return False
        if thing.kind == "cached file":
            unlink_cached(thing.owner, thing.path)
            return True
        if last_use(thing.path) > thing.used or _lies_behind_link(thing):
            return False
        if thing.kind in ("cache", "environment"):
            note_loss(thing.owner)
        delete(state, thing.path)
        if thing.kind == "environment":
            # Its files are hard links into uv's downloads, which would keep them on the disk.
            delete(state, thing.owner / DOWNLOADS_FOLDER)
        return True
    return False


def delete(state: Path, path: Path) -> None:
    """Delete a file or a folder, and tell the other slots if the disk was full."""
    was_full = free_bytes(state) < LEAST_FREE_BYTES
    # Renamed first, so that a worker that is killed here leaves no half of a cache to be taken for a whole one.
    with suppress(OSError):
        path = path.rename(path.with_suffix(state_folder.HALF_DELETED)) if path.is_dir() else path
    if was_full:
        announce_deletion(state)
    try:
        remove_tree(path)
    finally:
        if was_full:
            announce_deletion(state)


def _lies_behind_link(thing: Disposable) -> bool:
    """A build can put a link in place of the folders above an environment."""
    return any(folder.is_symlink() for folder in thing.path.parents if thing.owner in folder.parents)
