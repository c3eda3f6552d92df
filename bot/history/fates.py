"""What became of a commit's change further along a line, read from the diffs, whatever the messages say."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, product

from bot.history.sources import Sources
from bot.record.history import Fate, Line
from bot.suspects.changes import LOG
from workers.git.repository import Repository

_DIFFS = (*LOG, "--root", "-p", "-U0", "--full-index", "--dst-prefix=b/", "--format=%x00%H")
_FILE = re.compile(rb'^diff --git [^\n]*? "?b/([^\n"]*)"?\n', re.MULTILINE)
_BLOBS = re.compile(rb"^index ([0-9a-f]{40})\.\.([0-9a-f]{40})", re.MULTILINE)
_NUMBER = re.compile(rb"\b[0-9a-f]{7,}\b|\d+")
# A commit that touches more files is only followed in the first of them.
_MOST_FILES = 500
# Each commit found costs a build, so only the one that takes back most is tried.
_MOST_UNDOERS = 1
_UNDONE_SHARE = 0.5


@dataclass
class _Edit:
    """One commit's change to one file. A file with no lines, or a binary one, has its blob as its only line."""

    added: Counter[bytes] = field(default_factory=Counter)
    removed: Counter[bytes] = field(default_factory=Counter)
    hunks: Sequence["_Edit"] = ()
    """The same lines, by their place in the file."""

    @property
    def size(self) -> int:
        return self.added.total() + self.removed.total()

    def undone_by(self, later: "_Edit") -> int:
        """How many of its lines a later edit takes back. A line stays if it only gets a new number, as a pin does."""
        renumbered = set(map(_without_numbers, later.added))
        gone = sum(
            count for text, count in (self.added & later.removed).items() if _without_numbers(text) not in renumbered
        )
        back = (self.removed & later.added).total()
        # Where it replaced lines, taking out the new ones or putting back the old undoes both.
        return max(gone, min(back, self.added.total())) + max(back, min(gone, self.removed.total()))

    def without_lookalikes(self, earlier: "_Edit", elsewhere: Counter[bytes]) -> "_Edit":
        """This edit, less the lines that only seem to take an `earlier` one back.

        A line that is added `elsewhere` has moved. New code shares lines with old, as any two BUILD rules do, so
        some of the deleted lines are back only where one hunk has most of them together, and little else.
        """
        shared = earlier.removed & self.added
        if shared == earlier.removed:
            return _Edit(self.added, self.removed - elsewhere)
        for old, new in product(earlier.hunks, self.hunks if shared else ()):
            back = old.removed & new.added
            if back.total() >= _UNDONE_SHARE * max(old.removed.total(), new.added.total()):
                shared -= back
        return _Edit(self.added - shared, self.removed - elsewhere)


def _without_numbers(text: bytes) -> bytes:
    return _NUMBER.sub(b"0", text)


def read_fate(sources: Sources, line: Line, position: int, named: Sequence[str]) -> Fate:
    return fate_of(sources.repository(line.repository, line.url), line, position, named)


def fate_of(repository: Repository, line: Line, position: int, named: Sequence[str] = ()) -> Fate:
    """`named` are the files of the failure. Any edit of the commit's lines there counts, however small."""
    commit = line.change_at(position).sha
    parents = repository.run("rev-parse", f"{commit}^@").split()
    fate = Fate(merged=parents[1] if len(parents) > 1 else None)
    if line.newest_first or position == line.size:
        return fate
    edits = next(_edits(repository, "-1", commit), (commit, {}))[1]
    paths = list(edits)[:_MOST_FILES]
    since = ("--reverse", "--full-diff", f"{commit}..{line.commits[-1].sha}", "--", *paths)
    shares: dict[str, float] = defaultdict(float)
    for sha, changes in _edits(repository, *since) if paths else ():
        elsewhere = Counter(text for path in changes.keys() - edits.keys() for text in changes[path].added.elements())
        for path in edits.keys() & changes.keys():
            is_named = any(f"/{file.partition(':')[0]}".endswith(f"/{path}") for file in named)
            later = changes[path] if is_named else changes[path].without_lookalikes(edits[path], elsewhere)
            if undone := edits[path].undone_by(later):
                shares[sha] = max(shares[sha], 1 if is_named else undone / edits[path].size)
    undoers = [sha for sha in sorted(shares, key=shares.__getitem__, reverse=True) if shares[sha] >= _UNDONE_SHARE]
    return fate.but(undone_by=tuple(undoers[:_MOST_UNDOERS]))


def _edits(repository: Repository, *revisions: str) -> Iterator[tuple[str, dict[str, _Edit]]]:
    """Each commit with its edits by path."""
    for entry in repository.raw(*_DIFFS, *revisions).split(b"\0")[1:]:
        parts = _FILE.split(entry)
        files = zip(parts[1::2], parts[2::2], strict=True)
        yield entry[:40].decode(errors="replace"), {path.decode(errors="replace"): _edit(diff) for path, diff in files}


def _edit(diff: bytes) -> _Edit:
    heading, _, hunks = diff.partition(b"\n@@")
    if not hunks:
        blobs = _BLOBS.search(heading)
        old, new = ([b"blob_" + blob] if blob.strip(b"0") else [] for blob in (blobs.groups() if blobs else (b"", b"")))
        return _Edit(Counter(new), Counter(old))
    places = [_hunk(text) for text in hunks.split(b"\n@@")]
    added = Counter(chain.from_iterable(place.added.elements() for place in places))
    removed = Counter(chain.from_iterable(place.removed.elements() for place in places))
    return _Edit(added - removed, removed - added, places)


def _hunk(diff: bytes) -> _Edit:
    # Lines with no word, such as a closing brace, come and go everywhere.
    lines = [(text[:1], b" ".join(text[1:].split())) for text in diff.split(b"\n") if re.search(rb"\w", text)]
    added, removed = (Counter(text for sign, text in lines if sign == wanted) for wanted in (b"+", b"-"))
    return _Edit(added, removed)
