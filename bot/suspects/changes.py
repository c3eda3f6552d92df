"""The commits of a range: their messages, the paths that they change, and the lines that hold given text."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from posixpath import basename

from bot.suspects.clues import Needle, Sort
from workers.git.errors import GitError
from workers.git.repository import Repository

LOG = ("log", "--first-parent", "--diff-merges=first-parent", "--no-ext-diff", "--no-textconv", "--no-renames")
_PATCHES = ("-p", "-U0", "--dst-prefix=b/", "--format=%x00%H")
_HEADING = re.compile(rb"\n(?:\0([0-9a-f]{40})|diff --git [^\n]*? \"?b/([^\n\"]*+)\"?)(?=\n)")
_ARCHIVE = re.compile(rb"\n\+[^\n]{0,200}?https://[\w.-]+/[\w.-]+/([\w.-]+)/(?:-/)?(?:archive|releases)/")
_MOST_RESTARTS = 20


@dataclass
class Change:
    """One commit of the range."""

    sha: str
    message: str
    paths: dict[str, str]
    """Each with git's letter for what happened to it: A, D, M or T."""

    @property
    def title(self) -> str:
        return self.message.partition("\n")[0]

    @cached_property
    def _moved_names(self) -> set[str]:
        added, removed = ({basename(p) for p, status in self.paths.items() if status == wanted} for wanted in "AD")
        return added & removed

    def moves(self, path: str) -> bool:
        """Whether it takes the file to or from another folder, judging by names alone."""
        return self.paths.get(path) in ("A", "D") and basename(path) in self._moved_names


@dataclass
class Use:
    """How one commit changes the lines of one file that hold a needle."""

    path: str
    added: int = 0
    removed: int = 0
    inside: bool = False
    """It changes the body of a function of that name."""
    defined: int = 0
    """Lines that look like a definition: added, less removed."""


@dataclass
class Diffs:
    """What one pass over a range's diffs found."""

    uses: dict[Needle, dict[str, list[Use]]]
    """For each needle, its uses by commit."""
    lines: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """For each commit, about how many lines it changes in each path."""
    fetched: dict[str, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))
    """For each commit, the projects whose archive it gives a new address, each with the file that has it."""


def read_changes(repository: Repository, *revisions: str) -> list[Change]:
    """The commits with their paths, oldest first. It compares only trees, which is far quicker than any diff."""
    output = repository.run(*LOG, "--reverse", "--raw", "--format=%x00%H%n%B%x00", *revisions, "--")
    parts = output.split("\0")[1:]
    return [
        Change(head[:40], head[41:], {path: status[-1] for status, path in _raw_rows(rows)})
        for head, rows in zip(parts[0::2], parts[1::2], strict=True)
    ]


def _raw_rows(rows: str) -> Iterator[list[str]]:
    return (row.split("\t", 1) for row in rows.split("\n") if row.startswith(":"))


def _pattern(needle: Needle) -> re.Pattern[bytes]:
    text = re.escape(needle.text.encode())
    # A name must be a whole word. The check comes after the text, since `re` is far quicker if a literal leads.
    # A flag also follows the `set_` of its setter, and a pass is added as `AddPass<Name>`.
    before = rb"[^\W_]" if needle.sort is Sort.FLAG else rb"\w"
    after = rb"(?=>)" if needle.sort is Sort.PASS else rb"(?!\w)"
    return re.compile(text if needle.sort is Sort.PHRASE else rb"%b(?<!%b%b)%b" % (text, before, text, after))


def _is_definition(before: bytes, after: bytes) -> bool:
    """Whether the text around a name in a diff's line looks like its definition in C++, Python or Starlark."""
    declared = re.search(rb'(?:\bname = "|\b(?:def|class|struct|enum|using|define) )$', before[-20:])
    typed = re.fullmatch(rb"[+-] {0,2}(?!return)\w[\w:<>,*& ]*(?:[\w>*&] |::)", before[:200]) and after.startswith(b"(")
    return bool(declared or typed)


def _use_in(section: bytes, path: str, pattern: re.Pattern[bytes]) -> Use | None:
    use, position = Use(path), 0
    while match := pattern.search(section, position):
        before = section[section.rfind(b"\n", 0, match.start()) + 1 : match.start()]
        position = section.find(b"\n", match.end()) + 1 or len(section)
        if before.startswith(b"@@"):
            use.inside = True
        elif before.startswith((b"+", b"-")) and not before.startswith((b"+++ ", b"--- ")):
            sign = 1 if before.startswith(b"+") else -1
            use.added += sign > 0
            use.removed += sign < 0
            use.defined += sign * _is_definition(before, section[match.end() : match.end() + 1])
    return use if use.added or use.removed or use.inside else None


class _DiffReader:
    def __init__(self, needles: Sequence[Needle]) -> None:
        self.diffs = Diffs({needle: defaultdict(list) for needle in needles})
        self.sha = self._path = ""
        self._patterns = [(needle, needle.text.encode(), _pattern(needle)) for needle in needles]

    def feed(self, piece: bytes) -> None:
        """Takes whole lines, with a line feed before the first."""
        present = [(needle, pattern) for needle, text, pattern in self._patterns if text in piece]
        start = 0
        for heading in _HEADING.finditer(piece):
            self._search(piece[start : heading.start()], present)
            self.sha = heading[1].decode() if heading[1] else self.sha
            self._path, start = (heading[2] or b"").decode(errors="replace"), heading.end()
        self._search(piece[start:], present)

    def _search(self, section: bytes, present: list[tuple[Needle, re.Pattern[bytes]]]) -> None:
        self.diffs.lines[self.sha][self._path] += section.count(b"\n+") + section.count(b"\n-")
        if self._path.endswith((".bzl", ".bazel", "WORKSPACE")):
            self.diffs.fetched[self.sha] |= {name.decode(): self._path for name in _ARCHIVE.findall(section)}
        for needle, pattern in present:
            if use := _use_in(section, self._path, pattern):
                self.diffs.uses[needle][self.sha].append(use)


def read_diffs(repository: Repository, changes: Sequence[Change], needles: Sequence[Needle]) -> Diffs:
    """Find the needles and count the changed lines, in one streamed pass over the range's diffs."""
    reader = _DiffReader(needles)
    pending = [change.sha for change in changes]
    for _ in range(_MOST_RESTARTS):
        if not pending:
            break
        try:
            arguments = (*_PATCHES, f"--max-count={len(pending)}", pending[-1], "--")
            for chunk in repository.stream(*LOG, *arguments):
                reader.feed(b"\n" + chunk)
            break
        except GitError:
            # A partial clone lacks this commit's content. Go on with the commits before it.
            del pending[pending.index(reader.sha) if reader.sha in pending else -1 :]
    return reader.diffs


def find_uses(
    repository: Repository, changes: Sequence[Change], needles: Sequence[Needle]
) -> dict[Needle, dict[str, list[Use]]]:
    """For each needle, its uses by commit."""
    return read_diffs(repository, changes, needles).uses
