"""A line of a log as its tool printed it, without what CI systems and people add, and the lines around it."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from workers.config.variables import redact
from workers.diagnosis.prefixes import NEIGHBOURS, LineStart, line_start, without_prefix

LONGEST_LINE = 3000
CONTEXT = 400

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


def _visible(raw: str) -> str:
    if len(raw) > LONGEST_LINE:
        # Hide secrets before cutting the line: half of one would no longer be recognised.
        head, tail = redact(raw[: 2 * LONGEST_LINE]), redact(raw[-2 * LONGEST_LINE :])
        raw = f"{head[: LONGEST_LINE * 2 // 3]} … {tail[-LONGEST_LINE // 3 :]}"
    is_plain = raw.isascii() and raw.isprintable() and "^[" not in raw
    return raw if is_plain else _INVISIBLE.sub("", raw).replace("\xa0", " ")


def clean(raw: str) -> Cleaned:
    """A line that has no neighbours, as its tool printed it."""
    return _taken_apart(without_prefix(line_start(_visible(raw)), (), ()))


def _taken_apart(line: str) -> Cleaned:
    shown = line.strip()
    if annotation := _ANNOTATION.match(shown):
        shown = shown[annotation.end() :].lstrip()
    if shown.startswith("`") and shown.endswith("`"):
        shown = shown.strip("`") or shown
    text = shown if shown.isascii() else _DOUBLE_QUOTE.sub('"', _SINGLE_QUOTE.sub("'", shown))
    return Cleaned(shown, text, len(line) - len(line.lstrip()), bool(annotation))


class LogPage:
    """A block of the log, with some lines of the blocks around it as context. Lines are cleaned only when read."""

    def __init__(self, previous: str | None, block: str, following: str | None, first_number: int) -> None:
        self.block = block
        self.first_number = first_number
        self._neighbours = previous, following
        self._starts: dict[int, LineStart] = {}
        self._cleaned: dict[int, Cleaned] = {}

    @cached_property
    def _lines(self) -> tuple[int, list[str]]:
        previous, following = self._neighbours
        before = [] if previous is None else previous.rsplit("\n", CONTEXT)[-CONTEXT:]
        after = [] if following is None else following.split("\n", CONTEXT)[:CONTEXT]
        return self.first_number - len(before), before + self.block.split("\n") + after

    @cached_property
    def numbers(self) -> range:
        start, lines = self._lines
        return range(start, start + len(lines))

    def _start(self, number: int) -> LineStart:
        if number not in self._starts:
            first, lines = self._lines
            self._starts[number] = line_start(_visible(lines[number - first]))
        return self._starts[number]

    def _nearest(self, numbers: range) -> list[LineStart]:
        starts = map(self._start, numbers[: 3 * NEIGHBOURS])
        return list(islice((start for start in starts if start.fields or start.text.strip()), NEIGHBOURS))

    def cleaned(self, number: int) -> Cleaned:
        """The line with this number, as its tool printed it."""
        if number not in self._cleaned:
            start = self._start(number)
            text = start.text
            if start.fields:
                above, below = range(number - 1, self.numbers.start - 1, -1), range(number + 1, self.numbers.stop)
                text = without_prefix(start, self._nearest(above), self._nearest(below))
            self._cleaned[number] = _taken_apart(text)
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
