"""Give back the room that builds took, so that a full disk does not stop a worker for good."""

import math
import subprocess
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path

from workers.host.cache import cache_lock
from workers.host.disk_watch import announce_deletion
from workers.host.slot import LEAST_FREE_BYTES, Slot
from workers.system.folders import free_bytes, remove_tree

# Deleting less than this would cost rebuilds and cure nothing.
_WORTHWHILE_BYTES = LEAST_FREE_BYTES // 4


def is_full(slot: Slot) -> bool:
    return free_bytes(slot.state) < LEAST_FREE_BYTES


def make_room(slot: Slot) -> None:
    """For a slot with no step running: delete its workspaces and unused caches, largest first, until there is room."""
    if not is_full(slot):
        return
    sizes = {folder: _size(folder) for folder in (*slot.folder.glob("workspaces/*"), *slot.state.glob("caches/*"))}
    for folder in sorted(sizes, key=sizes.__getitem__, reverse=True):
        if sizes[folder] < _WORTHWHILE_BYTES or not is_full(slot):
            return
        with suppress(OSError), _claim(slot, folder) as unused:
            if unused:
                discard(slot, folder)


def discard(slot: Slot, folder: Path) -> None:
    if slot.workspace and folder in (slot.workspace.root, slot.workspace.cache):
        slot.update(holds=None)
    # Renamed first, so that a worker that is killed here leaves no half of a cache to be taken for a whole one.
    with suppress(OSError):
        folder = folder.rename(folder.with_suffix(".discarded"))
    announce_deletion(slot.state)
    try:
        remove_tree(folder)
    finally:
        announce_deletion(slot.state)


def _claim(slot: Slot, folder: Path) -> AbstractContextManager[bool]:
    return nullcontext(True) if folder.is_relative_to(slot.folder) else cache_lock(folder, to_delete=True)


def _size(folder: Path) -> float:
    """The bytes in a folder, by `du`, which follows no link. One that cannot be read counts as the largest."""
    done = subprocess.run(["du", "-sk", "--", folder], capture_output=True, env={"LC_ALL": "C"}, check=False)
    return math.inf if b"Permission denied" in done.stderr else 1024 * int(done.stdout.partition(b"\t")[0] or 0)
