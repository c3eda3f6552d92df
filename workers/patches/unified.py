"""Read a unified diff: the files that it names and its hunks."""

import io
import re
from collections import deque
from dataclasses import dataclass, field

_HUNK = re.compile(rb"@@ -(\d{1,9})(?:,(\d{1,9}))? \+\d{1,9}(?:,(\d{1,9}))? ?@@")
_MODE = re.compile(rb"(old|new|new file|deleted file) mode (.*)|index [0-9a-f]+\.\.[0-9a-f]+(?: (.*))?")
_MOVE = re.compile(rb"(rename|copy) (from|to|old|new) (.*)")
_QUOTED = re.compile(rb'"((?:[^"\\]|\\.)*)"')
_ESCAPE = re.compile(rb"\\([0-3][0-7][0-7]|.)")
_DATE = re.compile(rb" (?:\d{4}-\d\d-\d\d|[A-Z][a-z]{2} [A-Z][a-z]{2} [ \d]\d) \d\d:")
_OTHER_FORMAT = re.compile(rb"\d+(?:,\d+)?[acdi](?:\d+(?:,\d+)?)?|\*{15}")
_NO_FILE = "/dev/null"
_BLANKED = b"(text)\n"


@dataclass
class Hunk:
    start: int
    old: list[bytes] = field(default_factory=list)
    new: list[bytes] = field(default_factory=list)
    complete: bool = True


@dataclass
class FileDiff:
    """The part of a diff about one file. Names are as written, with their leading folders."""

    old: str | None = None
    new: str | None = None
    git_names: tuple[str, ...] = ()
    moved: list[str] = field(default_factory=list)
    """The two names of a rename or a copy, which have no leading folder to drop."""
    renames: bool = False
    new_mode: str | None = None
    has_names: bool = False
    hunks: list[Hunk] = field(default_factory=list)


class Diff:
    def __init__(self, content: bytes) -> None:
        self.sections: list[FileDiff] = []
        self.modes: set[str] = set()
        self.has_other_format = False
        self._kept: list[bytes] = []
        self._lines = deque(io.BytesIO(content))
        while self._lines:
            self._read_line(self._lines.popleft())

    @property
    def understood(self) -> bytes:
        """The diff with every other line blanked, so that a tool cannot find in it what this reader did not."""
        return b"".join(self._kept)

    def _read_line(self, raw: bytes) -> None:
        line = raw.rstrip(b"\r\n")
        if self.sections and (header := _HUNK.match(line)):
            self._kept.append(raw)
            self.sections[-1].hunks.append(self._read_hunk(*(int(number or 1) for number in header.groups())))
        elif line.startswith(b"--- ") and self._lines and self._lines[0].startswith(b"+++ "):
            self._kept += [raw, self._lines.popleft()]
            self._read_names(line, self._kept[-1].rstrip(b"\r\n"))
        elif line.startswith(b"diff --git "):
            self._kept.append(raw)
            self.sections.append(FileDiff(git_names=_git_names(line.removeprefix(b"diff --git "))))
        elif self.sections and self._read_git_header(line, self.sections[-1]):
            self._kept.append(raw)
        else:
            self.has_other_format |= _OTHER_FORMAT.fullmatch(line) is not None
            # Comments and empty lines stay what they are, because GNU patch treats them apart.
            self._kept.append(b"#\n" if line.startswith(b"#") else _BLANKED if line else raw)

    def _read_names(self, old: bytes, new: bytes) -> None:
        if not self.sections or self.sections[-1].has_names or self.sections[-1].hunks:
            self.sections.append(FileDiff())
        section = self.sections[-1]
        section.old, section.new = (None if (name := _name(line[4:])) == _NO_FILE else name for line in (old, new))
        section.has_names = True

    def _read_git_header(self, line: bytes, section: FileDiff) -> bool:
        if not section.git_names or section.has_names:
            return False
        if mode := _MODE.fullmatch(line):
            value = (mode[2] or mode[3] or b"").decode(errors="replace").strip()
            self.modes.update([value] if value else [])
            section.new_mode = value if mode[1] in (b"new", b"new file") else section.new_mode
        elif move := _MOVE.fullmatch(line):
            section.moved.append(_name(move[3]))
            section.renames = move[1] == b"rename"
        return bool(mode or _MOVE.fullmatch(line)) or line == b"GIT binary patch"

    def _read_hunk(self, start: int, old_count: int, new_count: int) -> Hunk:
        hunk = Hunk(start)
        while self._lines:
            raw = self._lines[0]
            mark = raw[:1]
            # Editors drop the space before an empty or tab-indented line of context.
            is_context = mark in b" \t\r\n"
            old, new = is_context or mark == b"-", is_context or mark == b"+"
            fits = len(hunk.old) + old <= old_count and len(hunk.new) + new <= new_count
            if not (((old or new) and fits) or mark in b"\\#"):
                break
            self._kept.append(self._lines.popleft())
            text = (raw[1:] if mark in b" +-" else raw).removesuffix(b"\n").removesuffix(b"\r")
            hunk.old += [text] * old
            hunk.new += [text] * new
        hunk.complete = (len(hunk.old), len(hunk.new)) == (old_count, new_count)
        return hunk


def _name(text: bytes) -> str:
    text = text.strip(b" ")
    if quoted := _QUOTED.match(text):
        text = _ESCAPE.sub(_unescape, quoted[1])
    else:
        text = _DATE.split(text.partition(b"\t")[0], maxsplit=1)[0].rstrip()
    return text.decode(errors="surrogateescape")


def _unescape(escape: re.Match[bytes]) -> bytes:
    code = escape[1]
    return bytes([int(code, 8)]) if len(code) == 3 else code.translate(bytes.maketrans(b"abtnvfr", b"\a\b\t\n\v\f\r"))


def _git_names(text: bytes) -> tuple[str, ...]:
    if first := _QUOTED.match(text):
        return _name(first[0]), _name(text[first.end() :])
    words = text.split(b" ")
    # Names with spaces are not quoted. Two equal ones split in the middle; a rename repeats its names below.
    return _name(b" ".join(words[: len(words) // 2])), _name(b" ".join(words[len(words) // 2 :]))
