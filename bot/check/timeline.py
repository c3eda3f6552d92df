"""XLA's files at every commit between two pins, from one pass over their differences."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from itertools import pairwise
from posixpath import basename

from workers.git.ranges import commits_between
from workers.git.repository import Repository
from workers.git.snapshot import FOLDER, SUBMODULE, Snapshot

_RAW = ("-r", "-z", "--raw", "--no-renames", "--no-abbrev")
_NO_FILE = ("000000", FOLDER, SUBMODULE)
_TEXTS_KEPT = 2048
_MOVED_SHARE = 0.25
# A licence, and the frame of a header. In a small file they are most of what git finds alike.
_IN_EVERY_FILE = re.compile(
    r"\A(?:\s*/\*.*?\*/|(?:(?://|#)(?: [^\n]*)?\n)+)"
    r"|^(?:#(?:ifndef|define) \w+_H_?$|#endif|namespace |\W*$|\}  // )[^\n]*",
    re.MULTILINE | re.DOTALL,
)


class Timeline:
    """Position 0 is the old pin and `last` the new one. A pin that moves back, or to another branch, undoes commits."""

    def __init__(self, xla: Repository, read: Callable[[str], bytes], old: str, new: str, limit: int) -> None:
        if (fork := xla.merge_base(old, new)) is None:
            raise xla.missing_history(f"{old[:10]} and {new[:10]} share no history", "give two commits of XLA")
        back, onward = ([commit.sha for commit in commits_between(xla, fork, end, limit)] for end in (old, new))
        # A new pin that the old one took in by a merge is not on the way back, so it is a step of its own.
        added = onward[1:] or ([new] if back[0] != new else [])
        self.xla = xla
        self.commits = [*reversed(back), *added]
        self.causes = [old, *reversed(back[1:]), *added]
        """For each position, the commit that makes the difference from the position before."""
        self.last = len(self.commits) - 1
        self._changed: list[list[str]] = [[]]
        self._versions: dict[str, list[tuple[int, str | None]]] = defaultdict(list)
        self._arrivals: dict[str, list[tuple[int, str]]] = defaultdict(list)
        self._text = lru_cache(_TEXTS_KEPT)(lambda blob: read(blob).decode(errors="replace"))
        self.renames = cache(self._renames)
        for path, entry in Snapshot(xla, old).entries.items():
            if entry.mode not in _NO_FILE:
                self._versions[path].append((0, entry.object_id))
        self._read_changes()

    def blob(self, path: str, position: int) -> str | None:
        """The id of a file's content, or None if there is no such file."""
        versions = self._versions.get(path, [])
        index = bisect_right(versions, position, key=lambda version: version[0])
        return versions[index - 1][1] if index else None

    def text(self, path: str, position: int) -> str:
        """A file's text, or "" if there is no such file."""
        blob = self.blob(path, position)
        return self._text(blob) if blob else ""

    def first(self, paths: Iterable[str], position: int) -> str | None:
        """The first of `paths` that exists."""
        return next((path for path in paths if self.blob(path, position)), None)

    def changed_at(self, position: int) -> list[str]:
        """The files that differ from the position before."""
        return self._changed[position]

    def change_points(self, paths: Iterable[str], end: int) -> list[int]:
        """The positions up to `end` at which one of `paths` changes, in order."""
        return sorted({at for path in paths for at, _ in self._versions.get(path, ()) if 0 < at <= end})

    def first_change(self, path: str, after: int, holds: Callable[[int], bool]) -> int | None:
        """The change of a file from which on `holds` is true, found by halving."""
        points = [at for at in self.change_points([path], self.last) if at > after]
        index = bisect_left(points, True, key=holds)
        return points[index] if index < len(points) else None

    def deleted_at(self, path: str, position: int) -> int | None:
        """Where a file that is missing at `position` was deleted. None if it is there, or never was."""
        points = [] if self.blob(path, position) else self.change_points([path], position)
        return next((at for at in reversed(points) if self.blob(path, at - 1)), None)

    def namesakes(self, path: str, first: int, last: int) -> list[str]:
        """The files of the same name that are new at a position from `first` to `last`, and still there at `last`."""
        new = (other for at, other in self._arrivals.get(basename(path), ()) if first <= at <= last)
        return [other for other in dict.fromkeys(new) if self.blob(other, last)]

    def is_alike(self, gone: str, other: str, position: int, share: float) -> bool:
        """Whether `other` has that share of the lines of a file deleted at `position`, less what all files have."""
        old, new = (_own_lines(self.text(path, at)) for path, at in ((gone, position - 1), (other, position)))
        return len(old & new) > share * len(old) or (not old and basename(gone) == basename(other))

    def moved_to(self, path: str, position: int) -> str | None:
        """Where a file went that was deleted at `position`: by git's likeness, or else by its name."""
        if (renamed := self.renames(position).get(path)) and self.is_alike(path, renamed, position, _MOVED_SHARE):
            return renamed
        namesakes = self.namesakes(path, position, position)
        return namesakes[0] if len(namesakes) == 1 else None

    def _renames(self, position: int) -> dict[str, str]:
        ends = self.commits[position - 1 : position + 1]
        rows = self.xla.run("diff-tree", "-r", "-z", "-M", "-l5000", "--diff-filter=R", "--name-status", *ends)
        fields = rows.split("\0")
        return dict(zip(fields[1::3], fields[2::3], strict=True))

    def _read_changes(self) -> None:
        """Git answers each pair of commits with the first one's hash, and then two fields for each file."""
        pairs = "".join(f"{after} {before}\n" for before, after in pairwise(self.commits))
        fields = iter(self.xla.run("diff-tree", "--stdin", "--always", *_RAW, stdin=pairs.encode()).split("\0"))
        for field in filter(None, fields):
            if field.startswith(":"):
                _, mode, _, blob, status = field.split()
                self._changed[-1].append(path := next(fields))
                if status == "A":
                    self._arrivals[basename(path)].append((len(self._changed) - 1, path))
                self._versions[path].append((len(self._changed) - 1, None if mode in _NO_FILE else blob))
            else:
                self._changed.append([])


def _own_lines(text: str) -> set[str]:
    return set(map(str.strip, _IN_EVERY_FILE.sub("", text).splitlines())) - {""}
