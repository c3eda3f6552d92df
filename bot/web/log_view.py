"""The part of a log that one page shows."""

from dataclasses import dataclass

from bot.report.escape import printable
from workers.config.text import shorten

_PAGE_LINES = 1000
_LONGEST_LINE = 4000


@dataclass(frozen=True)
class LogView:
    lines: list[tuple[int, str]]
    total: int
    error: int | None
    earlier: int | None
    """The first line of the page before, and below, of the page after."""
    later: int | None


def view_log(text: str, error_line: int | None, start: int | None) -> LogView:
    """One page of a log: from line `start`, or else around the error, or else its end."""
    # Split only at LF, as the worker did when it numbered the error's line; `splitlines` knows more line ends.
    lines = text.removesuffix("\n").split("\n")
    error = min(error_line, len(lines)) if error_line else None
    if start is None:
        start = min((error or len(lines)) - _PAGE_LINES // 2, len(lines) - _PAGE_LINES + 1)
    first = min(max(start, 1), len(lines))
    shown = [shorten(printable(line), _LONGEST_LINE) for line in lines[first - 1 : first - 1 + _PAGE_LINES]]
    return LogView(
        lines=list(enumerate(shown, first)),
        total=len(lines),
        error=error,
        earlier=max(1, first - _PAGE_LINES) if first > 1 else None,
        later=first + _PAGE_LINES if first + _PAGE_LINES <= len(lines) else None,
    )
