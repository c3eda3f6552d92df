"""A line of a log as its tool printed it, without what CI systems and people add, and the lines around it."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from config.variables import redact

LONGEST_LINE = 3000
CONTEXT = 400

_TIME = r"\d\d:\d\d:\d\d(?:[.,]\d{1,9})?"
_STAMP = rf"\d{{4}}[-/]\d\d[-/]\d\d[T ]{_TIME}(?:Z|[+-]\d\d:?\d\d| UTC)?"
_PREFIXES = (
    rf"(?:[^\t]{{1,200}}\t[^\t]{{1,200}}\t)?{_STAMP}(?: - [A-Z]{{4,8}} -|:)?",  # GitHub Actions, gh, Python's logging
    rf"[\[(](?:{_STAMP}|{_TIME})[\])]:?|{_TIME}",  # Jenkins, Bazel
    r'Step #\d{1,4}(?: - "[^"]{0,200}")?:',  # Cloud Build
    r"#\d{1,4} \d{1,6}\.\d{1,3}",  # BuildKit
    r"\[rank\d{1,5}\]:|\d{1,4}:",  # torchrun, ctest
    r"[a-z][\w.-]{0,60}[-_]\d{1,3} {1,40}\|",  # Compose
    r">",  # a Markdown quotation
)
_PREFIX = re.compile(rf"(?: {{0,12}}(?:{'|'.join(_PREFIXES)})(?: |$)){{1,6}}")
_ANNOTATION = re.compile(r"##\[error\]|::error(?: [^:]{0,300})?::")
# Colour codes that were pasted as text, and characters that show as nothing.
_INVISIBLE = re.compile(r"(?:\^\[|[␛\ufffd])\[[\d;]{0,20}[mK]|[\x00-\x08\x0b-\x1f\x7f\u200b\ufeff]")
# Curly quotes, also as they come out of a wrong code page.
_SINGLE_QUOTE = re.compile("[\u2018\u2019\ufffd]|â€[\u02dc™]|ΓÇ[ÿÖ]")
_DOUBLE_QUOTE = re.compile("[\u201c\u201d]")


class Cleaned(NamedTuple):
    shown: str
    text: str
    """`shown` with its curly quotes made straight, so that patterns need only one kind."""
    indent: int
    annotated: bool
    """The CI system marked the line as an error."""


def clean(raw: str) -> Cleaned:
    if len(raw) > LONGEST_LINE:
        # Hide secrets before cutting the line: half of one would no longer be recognised.
        head, tail = redact(raw[: 2 * LONGEST_LINE]), redact(raw[-2 * LONGEST_LINE :])
        raw = f"{head[: LONGEST_LINE * 2 // 3]} … {tail[-LONGEST_LINE // 3 :]}"
    line = _INVISIBLE.sub("", raw).replace("\xa0", " ")
    if prefix := _PREFIX.match(line):
        line = line[prefix.end() :]
    shown = line.strip()
    indent = len(line) - len(line.lstrip())
    if annotation := _ANNOTATION.match(shown):
        shown = shown[annotation.end() :].lstrip()
    if shown.startswith("`") and shown.endswith("`"):
        shown = shown.strip("`") or shown
    text = shown if shown.isascii() else _DOUBLE_QUOTE.sub('"', _SINGLE_QUOTE.sub("'", shown))
    return Cleaned(shown, text, indent, bool(annotation))


class LogPage:
    """A block of the log, with some lines of the blocks around it as context. Lines are cleaned only when read."""

    def __init__(self, previous: str | None, block: str, following: str | None, first_number: int) -> None:
        self.block = block
        self.first_number = first_number
        self._neighbours = previous, following
        self._cleaned: dict[int, Cleaned] = {}

    @cached_property
    def _lines(self) -> tuple[int, list[str]]:
        previous, following = self._neighbours
        before = [] if previous is None else previous.rsplit("\n", CONTEXT)[-CONTEXT:]
        after = [] if following is None else following.split("\n", CONTEXT)[:CONTEXT]
        return self.first_number - len(before), before + self.block.split("\n") + after

    @property
    def numbers(self) -> range:
        start, lines = self._lines
        return range(start, start + len(lines))

    def cleaned(self, number: int) -> Cleaned:
        if number not in self._cleaned:
            start, lines = self._lines
            self._cleaned[number] = clean(lines[number - start])
        return self._cleaned[number]


class LogLine:
    __slots__ = ("annotated", "indent", "number", "page", "shown", "text")

    def __init__(self, page: LogPage, number: int) -> None:
        self.page = page
        self.number = number
        self.shown, self.text, self.indent, self.annotated = page.cleaned(number)

    def before(self, count: int) -> Iterator["LogLine"]:
        """The `count` lines above, nearest first, without the blank ones."""
        return self._filled(range(self.number - 1, self.page.numbers.start - 1, -1)[:count])

    def after(self, count: int) -> Iterator["LogLine"]:
        return self._filled(range(self.number + 1, self.page.numbers.stop)[:count])

    def _filled(self, numbers: range) -> Iterator["LogLine"]:
        return (LogLine(self.page, number) for number in numbers if self.page.cleaned(number).text)

    def following(self, count: int = 1) -> str:
        """The text of the next `count` lines that are not blank, as one line."""
        return " ".join(line.text for line in islice(self.after(count + 2), count))


def pages(blocks: Iterator[str]) -> Iterator[LogPage]:
    previous, block, number = None, next(blocks, None), 1
    while block is not None:
        following = next(blocks, None)
        yield LogPage(previous, block, following, number)
        number += block.count("\n") + 1
        previous, block = block, following
