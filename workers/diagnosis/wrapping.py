"""Logs whose long lines were broken at a fixed width, by a terminal, a mail program or an editor."""

import re
from array import array
from bisect import bisect_left
from collections.abc import Iterator
from itertools import pairwise

from workers.diagnosis.lines import LogLine, LogPage
from workers.diagnosis.model import Failure

_WIDTHS = range(40, 301)
_USUAL_WIDTHS = (60, 72, 76, 78, 79, 80, 100, 120, 132, 160)
_PROSE_WIDTHS = range(55, 133)
_ENOUGH = 3
# Lines that a tool itself fills or cuts to the terminal's width.
_FILLED = re.compile(r"(?:[=_!+*~-]{3}|_ _ ?|%\]|\.\.\.)$")
_NEW_LINE = re.compile(
    r"(?:ERROR|WARNING|INFO|DEBUG|FAIL(?:ED)?)[: ]|Traceback \(|Target \S+ failed|make(?:\[\d+\])?: |\[ +[A-Z]+ +\] "
    r"|\[[\d,]+ / [\d,]+\] |\d{4}-\d\d-\d\d[T ]\d|E   |={5}|compilation terminated|\d+ errors? (?:generated|detected)"
    r"|collect2: |>>> | +\d* +\| | +File \"|$"
)
_COLUMNS = re.compile(r"\S\S {3,}\S")
_OWN_START = re.compile(r"  |[A-Z][a-z]+[: ]")
_DIAGNOSTIC = re.compile(r"\S: (?:fatal )?(?:error|warning|note): ")
_MID_SENTENCE = re.compile(r"[a-z]++(?:\(s\))?(?:[ ,]|$)|(?:\S+ )?failed:|['\"`\u2018(]|[@\w]*//\S++(?! +[A-Z(]{2})")
_DANGLING = re.compile(r"(?:\b(?:an?|the|of|in|to|for|by|from|with|and|or|not|is|was|such|named|identifier)|\([^()]*)$")


def _shape(line: str) -> str:
    return re.sub(r"\d+", "0", line)


def _continues(line: str, following: str) -> bool:
    """Whether `following` could be the rest of `line`."""
    ends = _FILLED.search(line[-4:]) or _NEW_LINE.match(following) or _shape(line[:8]) == _shape(following[:8])
    return not ends and not (_DIAGNOSTIC.search(line) and _DIAGNOSTIC.search(following))


def _cuts(lines: list[str], width: int) -> dict[str, int]:
    """The numbers of the lines that fill the width and seem to go on. Like lines, and a table's rows, prove nothing."""
    return {
        _shape(line): number
        for number, (line, rest) in enumerate(pairwise(lines), 1)
        if len(line) == width and _continues(line, rest) and not _COLUMNS.search(line)
    }


def _overflows(line: str, rest: str, width: int) -> bool:
    """Whether the line may have ended only because the next word did not fit."""
    fits = len(line) + 1 + len(rest.lstrip().partition(" ")[0]) <= width
    return len(line) <= width and not fits and _continues(line, rest) and not _COLUMNS.search(line)


class Unwrapper:
    """Joins the lines of a log that was cut at one column, and passes any other log through."""

    def __init__(self, first_block: str) -> None:
        """The log's first block decides whether it is wrapped."""
        self._joins = array("L")
        """For each break that was taken out, the number of the joined line."""
        self._doubtful: list[int] = []
        self._column = self._width(first_block.removeprefix("\ufeff").split("\n"))

    def blocks(self, blocks: Iterator[str]) -> Iterator[str]:
        """The log's blocks, with their lines whole again."""
        number = 0
        for block in blocks:
            if self._column is None:
                yield block
            else:
                lines = self._joined(block.removeprefix("\ufeff").split("\n"), self._column, number)
                number += len(lines)
                yield "\n".join(lines)

    def _width(self, lines: list[str]) -> int | None:
        """The column at which lines were cut: none is longer, and too many end just there for chance."""
        width = max(map(len, lines))
        cuts = list(_cuts(lines, width).values()) if width in _WIDTHS else []
        if len(cuts) >= (2 if width in _USUAL_WIDTHS else _ENOUGH):
            return width
        # A single line may be that long by chance.
        doubtful = (number for number in cuts if not _OWN_START.match(lines[number]))
        self._doubtful = list(doubtful) if width in _USUAL_WIDTHS or len(cuts) > 1 else []
        return None

    def may_have_cut(self, number: int) -> bool:
        """Whether this line is at a break that was left in, for lack of evidence."""
        return number in self._doubtful or number - 1 in self._doubtful

    def _joined(self, pieces: list[str], width: int, number: int) -> list[str]:
        # Where spaces at the ends of lines were trimmed, a line that was cut after a space is one short.
        trimmed = not any(piece.endswith(" ") for piece in pieces)
        lines = [[pieces[0]]]
        for previous, piece in pairwise(pieces):
            short = width - len(previous)
            if 0 <= short <= trimmed and _continues(previous, piece):
                lines[-1].append(" " * short + piece)
                self._joins.append(number + len(lines))
            else:
                lines.append([piece])
        return ["".join(line) for line in lines]

    def original(self, number: int) -> int:
        """The number that a line had before any were joined."""
        return number + bisect_left(self._joins, number)


def breaks_line(page: LogPage, key: Failure) -> bool:
    """Whether the failure's line was wrapped between words. Nothing tells all such breaks from real ones."""
    middle = LogLine(page, key.line)
    near = [*reversed(list(middle.before(200))), middle, *middle.after(200)]
    lines = [" " * line.indent + line.shown for line in near]
    width = max((len(line) for line in lines if " " in line.strip()), default=0)
    if width not in _PROSE_WIDTHS:
        return False
    breaks = {index: pair for index, pair in enumerate(pairwise(lines)) if _overflows(*pair, width)}
    likely = {index: pair for index, pair in breaks.items() if _MID_SENTENCE.match(pair[1].removeprefix(" "))}
    at = near.index(middle)
    if any(_DANGLING.search(breaks[index][0]) for index in (at - 1, at) if index in breaks):
        return True
    if len({_shape(line) for line, _ in likely.values()}) >= 2:
        return at in likely or at - 1 in likely
    # A script's lines often start in lower case, but the line after a tool's error seldom does.
    usual = any(_overflows(*likely[at], usual) for usual in _USUAL_WIDTHS if at in likely and usual >= width)
    return usual and key.kind not in ("unknown", "perf")
