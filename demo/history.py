"""Generated git histories, written with one `git fast-import`."""

import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Self

Files = Mapping[str, str | bytes | None]

EPOCH = 1_700_000_000


def git(path: Path, *args: str) -> str:
    return subprocess.run(["git", "-C", str(path), *args], check=True, capture_output=True, text=True).stdout.strip()


class History:
    """A bare repository. `add` queues commits, and `write` returns the hashes of the branch, oldest first."""

    def __init__(self, path: Path) -> None:
        self.path = Path(path)
        self._pending: list[tuple[bytes, bytes]] = []
        self._clock = EPOCH
        subprocess.run(["git", "init", "-q", "--bare", "--template=", "-b", "main", str(path)], check=True)

    def add(self, message: str, files: Files | None = None, author: str = "Test Author") -> Self:
        """`files` maps paths to text or bytes, or to None to delete. Content starting with `#!` is executable."""
        self._clock += 60
        who = f"{author} <author@example.com> {self._clock} +0000"
        header = f"author {who}\ncommitter {who}\n".encode() + _data(message)
        self._pending.append((header, b"".join(_change(name, content) for name, content in (files or {}).items())))
        return self

    def write(self, ref: str = "refs/heads/main", parent: str | None = None) -> list[str]:
        """Append the queued commits to `ref`, or put them on `parent`."""
        parent = parent or git(self.path, "for-each-ref", "--format=%(objectname)", ref)
        stream = b""
        for header, changes in self._pending:
            stream += f"commit {ref}\n".encode() + header + (f"from {parent}\n".encode() if parent else b"") + changes
            parent = None
        self._pending = []
        subprocess.run(["git", "-C", str(self.path), "fast-import", "--quiet", "--force"], input=stream, check=True)
        return git(self.path, "rev-list", "--first-parent", "--reverse", ref).split()

    def commit(
        self, message: str, files: Files | None = None, ref: str = "refs/heads/main", parent: str | None = None
    ) -> str:
        return self.add(message, files).write(ref, parent)[-1]


def _data(content: str | bytes) -> bytes:
    content = content.encode() if isinstance(content, str) else content
    return b"data %d\n%s\n" % (len(content), content)


def _change(name: str, content: str | bytes | None) -> bytes:
    if content is None:
        return f"D {name}\n".encode()
    mode = "100755" if content[:2] in ("#!", b"#!") else "100644"
    return f"M {mode} inline {name}\n".encode() + _data(content)
