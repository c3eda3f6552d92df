"""File operations that are safe on folders which a build has written to."""

import contextlib
import os
import shutil
import stat
from pathlib import Path


def remove_tree(path: Path) -> None:
    """Remove whatever is at `path`, without following links. Bazel leaves folders that are read-only."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        path.chmod(stat.S_IRWXU)
        for folder, children, _ in os.walk(path):
            for child in (Path(folder, name) for name in children):
                if not child.is_symlink():
                    with contextlib.suppress(OSError):
                        child.chmod(stat.S_IRWXU)
        shutil.rmtree(path)


def write_atomically(path: Path, content: bytes) -> None:
    """A reader sees the old content or the new, even after a crash or a full disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    with partial.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)
