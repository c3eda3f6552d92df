"""File locks, which the kernel frees however their holder dies."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def locked(path: Path, *, wait: bool = True, shared: bool = False) -> Iterator[bool]:
    """Hold a file lock. Yields whether it was taken, which it always is with `wait`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    taken = False
    with os.fdopen(_open(path), "rb") as file:
        with suppress(BlockingIOError):
            fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))
            taken = True
        yield taken


def _open(path: Path) -> int:
    """For writing, without which NFS refuses an exclusive lock. Another user's file, such as a GPU's, is only read."""
    try:
        return os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o644)
    except PermissionError:
        return os.open(path, os.O_RDONLY | os.O_CREAT | os.O_NOFOLLOW, 0o644)
