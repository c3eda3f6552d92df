"""The files of one commit, read in batches and under size limits."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, NoReturn

from workers.config.errors import UserError
from workers.git.repository import Repository

MIB = 1 << 20
PIN_FILE_BYTES = MIB
TOTAL_BYTES = 64 * MIB

EXECUTABLE = "100755"
REGULAR = ("100644", EXECUTABLE)
SUBMODULE = "160000"
FOLDER = "040000"


class Entry(NamedTuple):
    mode: str
    object_id: str


class Snapshot:
    """Lists a commit's files, or those under `only`, and reads them on demand. It never follows a symbolic link."""

    def __init__(
        self, repository: Repository, commit: str, only: Sequence[str] = (), file_bytes: int = PIN_FILE_BYTES
    ) -> None:
        self.repository = repository
        self.commit = commit
        self.entries = _list(repository, commit, only)
        self.oversized: set[str] = set()
        self._file_bytes = file_bytes
        self._remaining = TOTAL_BYTES
        self._contents: dict[str, bytes] = {}

    @property
    def place(self) -> str:
        """The repository and the commit, for messages."""
        return f"{self.repository.name} at {self.commit[:10]}"

    def is_file(self, path: str) -> bool:
        """Whether the path is a regular file."""
        return path in self.entries and self.entries[path].mode in REGULAR

    def fetch(self, paths: Iterable[str]) -> None:
        """Read ahead, with two git commands for any number of files. Files past the limit go to `oversized`."""
        unread = [path for path in dict.fromkeys(paths) if path not in self._contents and self.is_file(path)]
        sizes = self._sizes([path for path in unread if path not in self.oversized])
        self.oversized.update(path for path, size in sizes.items() if size > self._file_bytes)
        sizes = {path: size for path, size in sizes.items() if path not in self.oversized}
        self._remaining -= sum(sizes.values())
        if self._remaining < 0:
            raise UserError(
                f"The files to read in {self.place} pass the limit of {TOTAL_BYTES // MIB} MiB; "
                "name the pin's file with `pin` in the config, or use fewer patches."
            )
        contents = self.repository.read_each([self.entries[path].object_id for path in sizes])
        for path, content in zip(sizes, contents, strict=True):
            if content is None:
                self._content_missing(path)
            self._contents[path] = content

    def read(self, path: str) -> bytes | None:
        """A file's content, or None if there is no such file. One past the size limit is refused."""
        self.fetch([path])
        if path in self.oversized:
            raise UserError(
                f"{path} in {self.place} is larger than the limit of {self._file_bytes // MIB} MiB; split the file."
            )
        return self._contents.get(path)

    def text(self, path: str) -> str:
        """A file's text with LF line ends, or "" if there is no such file."""
        content = self.read(path) or b""
        return content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")

    def _sizes(self, paths: list[str]) -> dict[str, int]:
        sizes = self.repository.look_up_each((self.entries[path].object_id for path in paths), "objectsize")
        for path, size in zip(paths, sizes, strict=True):
            if not size.isdigit():
                self._content_missing(path)
        return dict(zip(paths, map(int, sizes), strict=True))

    def _content_missing(self, path: str) -> NoReturn:
        self.repository.content_missing(f"{path} at {self.commit[:10]}")


def _list(repository: Repository, commit: str, only: Sequence[str]) -> dict[str, Entry]:
    listing = repository.run("ls-tree", "-r", "-t", "-z", "--full-tree", "--end-of-options", commit, *only)
    rows = (row.partition("\t") for row in listing.split("\0") if row)
    return {path: Entry(details[:6], details.rpartition(" ")[2]) for details, _, path in rows}
