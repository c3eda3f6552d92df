"""Whether the disk was full at any time during a step, which may then have failed without being able to say so."""

from pathlib import Path

from workers.leftovers import SLOTS_LOCK
from workers.system.folders import free_bytes, last_change, stamp

_FULL_BYTES = 1 << 20


def _deletion_marker(state: Path) -> Path:
    """The file whose mtime tells other slots that space was freed. It exists already: a full disk takes no new one."""
    return state / SLOTS_LOCK


def announce_deletion(state: Path) -> None:
    stamp(_deletion_marker(state))


class DiskWatch:
    def __init__(self, state: Path, *folders: Path) -> None:
        self._marker, self._folders = _deletion_marker(state), folders
        self._last_deletion = last_change(self._marker)
        self._seen_full = False

    def look(self) -> None:
        self._seen_full |= any(free_bytes(folder) < _FULL_BYTES for folder in self._folders)

    def was_full(self) -> bool:
        """A deletion counts too, since the disk may have filled and been freed between two looks."""
        self.look()
        return self._seen_full or last_change(self._marker) != self._last_deletion
