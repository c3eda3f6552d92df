"""File operations that are safe on folders which a build has written to."""

import io
import os
import stat
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

_FEWEST_FREE_FILES = 100


def remove_tree(path: Path) -> None:
    """Remove whatever is at `path`, without following links."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    # Bazel leaves folders that are read-only, and a build can nest them deeper than `shutil.rmtree` recurses.
    # Only folders are opened up, because a file may be a hard link to one of the user's.
    locked = ["find", str(path.absolute()), "-type", "d", "!", "-perm", "-u+rwx"]
    unlock = [*locked, "-execdir", "chmod", "u+rwx", "{}", ";"]
    subprocess.run(unlock, env={"PATH": os.defpath}, capture_output=True, check=False)
    if complaint := subprocess.run(["rm", "-rf", "--", path], capture_output=True, check=False).stderr:
        raise OSError(complaint[-200:].decode(errors="replace").strip())


@contextmanager
def open_untrusted(folder: Path, name: str) -> Iterator[BinaryIO]:
    """A regular file that a build wrote, or else an empty one. It follows no link and opens no pipe."""
    with ExitStack() as stack:
        file: BinaryIO = io.BytesIO()
        with suppress(OSError):
            parent = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            stack.callback(os.close, parent)
            if stat.S_ISREG(os.lstat(name, dir_fd=parent).st_mode):
                descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent)
                file = stack.enter_context(os.fdopen(descriptor, "rb"))
        yield file


def read_untrusted_tail(folder: Path, name: str, size: int) -> str:
    """The last `size` bytes of such a file."""
    with open_untrusted(folder, name) as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - size))
        return file.read(size).decode(errors="replace")


def free_bytes(path: Path) -> int:
    """The free space on the disk of `path`. A disk that is out of inodes counts as having none."""
    disk = os.statvfs(path)
    return 0 if disk.f_files and disk.f_favail < _FEWEST_FREE_FILES else disk.f_bavail * disk.f_frsize


def write_atomically(path: Path, content: bytes) -> None:
    """Replace a file, so that a reader sees the old content or the new, even after a crash or on a full disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
    except OSError:
        # What was written would keep the disk full.
        partial.unlink(missing_ok=True)
        raise
    partial.replace(path)


def last_change(path: Path) -> float:
    """The time at which a file, or a link itself, last changed. 0 if it cannot be told."""
    with suppress(OSError):
        return path.lstat().st_mtime
    return 0


def stamp(path: Path) -> None:
    """Set a file's `last_change` to now. It makes no file, so it works on a full disk."""
    with suppress(OSError):
        os.utime(path)
