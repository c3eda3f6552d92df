"""File operations that are safe on folders which a build has written to."""

import os
import stat
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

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


def read_untrusted_tail(folder: Path, name: str, size: int) -> str:
    """The last `size` bytes of a regular file that a build wrote, or "". It follows no link and opens no pipe."""
    with suppress(OSError), ExitStack() as stack:
        parent = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        stack.callback(os.close, parent)
        if stat.S_ISREG(os.lstat(name, dir_fd=parent).st_mode):
            with os.fdopen(os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent), "rb") as file:
                file.seek(max(0, os.fstat(file.fileno()).st_size - size))
                return file.read(size).decode(errors="replace")
    return ""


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
