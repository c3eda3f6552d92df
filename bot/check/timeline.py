"""XLA's files at every commit between two pins, from one pass over the log."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache

from config.errors import UserError
from workers.git.repository import Repository
from workers.git.snapshot import FOLDER, SUBMODULE, Snapshot

_RAW = ("-r", "-z", "--raw", "--no-renames", "--no-abbrev")
_TEXTS_KEPT = 2048
Change = tuple[str, str | None, str | None]
"""A path, and its blob before and after."""


class Timeline:
    """Position 0 is the old pin and `last` the new one. A pin that moves back, or to another branch, undoes commits."""

    def __init__(self, xla: Repository, read: Callable[[str], bytes], old: str, new: str, limit: int) -> None:
        self.xla = xla
        self.commits = [old]
        self.causes = [old]
        """For each position, the commit that makes the difference from the position before."""
        self._changed: list[list[str]] = [[]]
        self._versions: dict[str, list[tuple[int, str | None]]] = defaultdict(list)
        self._text = lru_cache(_TEXTS_KEPT)(lambda blob: read(blob).decode(errors="replace"))
        self.renames = cache(self._renames)
        if (fork := xla.merge_base(old, new)) is None:
            raise xla.missing_history(f"{old[:10]} and {new[:10]} share no history", "give two commits of XLA")
        for path, entry in Snapshot(xla, old).entries.items():
            if entry.mode not in (FOLDER, SUBMODULE):
                self._versions[path].append((0, entry.object_id))
        for commit, parent, changes in self._log(fork, old, limit):
            self._step(parent, commit, [(path, after, before) for path, before, after in changes])
        for commit, parent, changes in reversed(self._log(fork, new, limit)):
            # The log's changes are against the first parent, which is not the old pin if that came in by a merge.
            self._step(commit, commit, changes if parent == self.commits[-1] else self._changes_to(commit))
        if self.commits[-1] != new:
            self._step(new, new, self._changes_to(new))
        self.last = len(self.commits) - 1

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

    def added(self, first: int, last: int) -> list[str]:
        """The files that are new at one of the positions from `first` to `last`, and still there at `last`."""
        new = (path for at in range(first, last + 1) for path in self._changed[at] if not self.blob(path, at - 1))
        return [path for path in dict.fromkeys(new) if self.blob(path, last)]

    def moved_to(self, path: str, position: int) -> str | None:
        """Where a file went that was deleted at `position`: by git's likeness, or else by its name."""
        if renamed := self.renames(position).get(path):
            return renamed
        name = "/" + path.rpartition("/")[2]
        namesakes = [new for new in self.added(position, position) if new.endswith(name)]
        return namesakes[0] if len(namesakes) == 1 else None

    def _renames(self, position: int) -> dict[str, str]:
        ends = self.commits[position - 1 : position + 1]
        rows = self.xla.run("diff-tree", "-r", "-z", "-M", "-l5000", "--diff-filter=R", "--name-status", *ends)
        fields = rows.split("\0")
        return dict(zip(fields[1::3], fields[2::3], strict=True))

    def _step(self, state: str, cause: str, changes: list[Change]) -> None:
        for path, _, after in changes:
            self._versions[path].append((len(self.commits), after))
        self._changed.append([path for path, _, _ in changes])
        self.commits.append(state)
        self.causes.append(cause)

    def _changes_to(self, commit: str) -> list[Change]:
        fields = iter(self.xla.run("diff-tree", *_RAW, self.commits[-1], commit).split("\0"))
        return [_change(field, fields) for field in fields if field]

    def _log(self, older: str, newer: str, limit: int) -> list[tuple[str, str, list[Change]]]:
        """Newest first: each commit, its first parent and its changes."""
        span = ("--first-parent", f"--max-count={limit + 1}", f"{older}..{newer}", "--")
        if int(self.xla.run("rev-list", "--count", *span)) > limit:
            raise UserError(f"The range holds over {limit:,} commits; narrow it, or raise `limits.range_commits`.")
        fields = iter(self.xla.run("log", "--diff-merges=first-parent", "--format=%H %P", *_RAW, *span).split("\0"))
        commits: list[tuple[str, str, list[Change]]] = []
        for field in fields:
            if field.lstrip("\n").startswith(":"):
                commits[-1][2].append(_change(field, fields))
            elif hashes := field.split():
                commits.append((hashes[0], hashes[:2][-1], []))
        return commits


def _change(details: str, fields: Iterator[str]) -> Change:
    """Reads one row of `git diff --raw -z`. Its path is the next field."""
    old_mode, new_mode, before, after, _ = details.lstrip("\n:").split()
    no_file = ("000000", SUBMODULE)
    return next(fields), None if old_mode in no_file else before, None if new_mode in no_file else after
