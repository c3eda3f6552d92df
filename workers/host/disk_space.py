"""Keep a state folder under its caps, and give room back when the disk is full. docs/operations.md has the rules."""

import logging
import math
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from operator import attrgetter
from pathlib import Path

from workers.config.grouping import grouped
from workers.config.settings import DAY
from workers.host import disposable
from workers.host.cache import cache_lock, last_use
from workers.host.disposable import Disposable, dispose
from workers.host.sizes import Sizes, measure
from workers.host.slot import LEAST_FREE_BYTES, Slot
from workers.host.workspace import Workspace
from workers.presets.packages import UNUSED_DAYS
from workers.system import state_folder
from workers.system.folders import free_bytes
from workers.system.locks import locked

logger = logging.getLogger(__name__)

_GB = 2**30
# The cap where the config gives none, as a part of the disk's size.
_PART_OF_DISK = 0.8
# Cached files are trimmed to below the cap, which spares the next trials a walk through them.
_TRIM_TO = 0.9
_WORKSPACES_PER_SLOT = 3
# On a full disk, deleting less than this would cost rebuilds and cure nothing.
_WORTHWHILE_BYTES = LEAST_FREE_BYTES // 4
_BLOCK_BYTES = 512


@contextmanager
def occupying(slot: Slot, workspace: Workspace) -> Iterator[None]:
    """Keep a workspace and its cache from being deleted. If the slot builds there, trim the state folder afterwards."""
    began = math.inf
    try:
        with cache_lock(workspace.root), cache_lock(workspace.cache):
            began = last_use(workspace.root)
            yield
    finally:
        # A full disk is left for `make_room`, whose caller must see that it was full.
        if slot.workspace is workspace and not is_full(slot):
            state_gb = slot.settings.state_gb
            cap = state_gb * _GB if state_gb else shutil.disk_usage(slot.state).total * _PART_OF_DISK
            _trim(slot.state, slot.settings.cache_gb * _GB, cap, spare_since=began)


def is_full(slot: Slot) -> bool:
    return free_bytes(slot.state) < LEAST_FREE_BYTES


def make_room(slot: Slot) -> None:
    """For a slot with no step running: delete what is not in use, largest first, until the disk is no longer full."""
    if not is_full(slot):
        return
    sizes = {thing: measure(thing.path) for thing in disposable.wholes(slot.state)}
    # What cannot be read counts as the largest.
    for thing in sorted(sizes, key=lambda each: (not sizes[each].complete, sizes[each].taken), reverse=True):
        if (sizes[thing].complete and sizes[thing].taken < _WORTHWHILE_BYTES) or not is_full(slot):
            return
        if dispose(slot.state, thing):
            _stop_holding(slot, thing.path)


def discard(slot: Slot, folder: Path) -> None:
    """Delete one of the slot's own folders, whatever its size."""
    _stop_holding(slot, folder)
    disposable.delete(slot.state, folder)


def _stop_holding(slot: Slot, folder: Path) -> None:
    if slot.workspace and folder in (slot.workspace.root, slot.workspace.cache):
        slot.update(holds=None)


def _trim(state: Path, cache_cap: float, state_cap: float, *, spare_since: float) -> None:
    """One slot at a time does it. It is housekeeping, so a failure costs no trial its result."""
    with suppress(OSError), locked(state / "caches.lock", wait=False) as taken:
        if not taken:
            return
        trimming = _Trimming(state)
        trimming.drop_outdated()
        # Nothing needs measuring while the whole disk holds less than a cap.
        if shutil.disk_usage(state).used > cache_cap:
            trimming.fit_cached_files(cache_cap)
        if shutil.disk_usage(state).used > state_cap and not trimming.fit_everything(state_cap, spare_since):
            _warn_once(state, state_cap)
        trimming.sizes.save()


class _Trimming:
    def __init__(self, state: Path) -> None:
        self._state = state
        self.sizes = Sizes(state)

    def drop_outdated(self) -> None:
        """Under any cap: a slot's older workspaces, environments that were long unused, and half-deleted folders."""
        wholes = _oldest_first(disposable.wholes(self._state))
        outdated = [thing for thing in wholes if thing.half_deleted]
        workspaces = [thing for thing in wholes if thing.kind == "workspace" and not thing.half_deleted]
        for of_one_slot in grouped(workspaces, lambda thing: thing.path.parent).values():
            outdated += of_one_slot[:-_WORKSPACES_PER_SLOT]
        for thing in outdated:
            self._dispose(thing)
        for folder in self._caches():
            for thing in disposable.releases_unused_since(folder, time.time() - UNUSED_DAYS * DAY):
                self._dispose(thing)

    def fit_cached_files(self, cap: float) -> None:
        """Builds bear the loss of a cached file at any time, so this also trims the caches that are in use."""
        if sum(self.sizes.of(folder, under_lock=True) for folder in self._caches()) <= cap:
            return
        files = _oldest_first(file for folder in self._caches() for file in disposable.files_in(folder))
        total = sum(file.status.st_size for file in files if file.status)
        for file in files if total > cap else ():
            if total > cap * _TRIM_TO and file.status and self._dispose(file, even_in_use=True):
                total -= file.status.st_size

    def fit_everything(self, cap: float, spare_since: float) -> bool:
        """Delete the least recently used things until the state folder fits, and say whether it does."""
        wholes = disposable.wholes(self._state)
        sizes = {thing.path: self.sizes.of(thing.path, under_lock=True) for thing in wholes}
        total = sum(sizes.values()) + self._size_of_the_rest()
        if total <= cap:
            return True
        things = [*wholes, *disposable.kept_files(self._state)]
        for folder in self._caches():
            if not disposable.is_in_use(folder):
                things += [*disposable.environments_in(folder), *disposable.files_in(folder)]
        for thing in _oldest_first(things):
            if thing.used >= spare_since or total <= cap * (_TRIM_TO if thing.kind == "cached file" else 1):
                break
            size = sizes[thing.path] if thing.path in sizes else _size_of_part(thing)
            if self._dispose(thing):
                total -= size
                if thing.owner in sizes:
                    sizes[thing.owner] -= size
        return total <= cap

    def _size_of_the_rest(self) -> int:
        """The user's own files in the state folder do not count."""
        state = self._state
        total = sum(self.sizes.of(folder, under_lock=False) for folder in state_folder.never_deleted(state))
        for file in (*state_folder.kept_archives(state), *state_folder.logs(state), *state_folder.results(state)):
            with suppress(FileNotFoundError):
                total += file.lstat().st_blocks * _BLOCK_BYTES
        return total

    def _caches(self) -> list[Path]:
        return state_folder.caches(self._state)

    def _dispose(self, thing: Disposable, *, even_in_use: bool = False) -> bool:
        if gone := dispose(self._state, thing, even_in_use=even_in_use):
            self.sizes.forget(thing.owner)
        return gone


def _oldest_first(things: Iterable[Disposable]) -> list[Disposable]:
    return sorted(things, key=attrgetter("used"))


def _size_of_part(thing: Disposable) -> int:
    return thing.status.st_blocks * _BLOCK_BYTES if thing.status else measure(thing.path).taken


@cache
def _warn_once(state: Path, cap: float) -> None:
    logger.warning(
        "%s stays above its cap of %.3g GB, since the rest is in use or is never deleted; "
        "raise `worker.state_gb`, or run fewer trials at once.",
        state,
        cap / _GB,
    )
