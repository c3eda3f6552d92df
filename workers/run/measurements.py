"""The numbers that a test run printed last. One of them may be what the test holds to a limit."""

import math
import re
from collections.abc import Iterator

from workers.config.variables import redact
from workers.run.testing import without_source

# A number that is no part of a name or a version. A unit may follow it.
_NUMBER = re.compile(r"(?<![\w.])\d{1,20}(?:\.\d{1,20})?(?:[eE][-+]?\d{1,3})?(?!\.?\d)")
_FRAME = re.compile(r' *File "')
_MOST, _LONGEST_LABEL = 6, 30


def numbers_in(text: str) -> Iterator[tuple[str, float]]:
    """Each number, with the words between it and the one before it on its line."""
    for line in text.splitlines():
        start = 0
        for found in _NUMBER.finditer(line):
            if math.isfinite(number := float(found[0])):
                yield line[start : found.start()][-_LONGEST_LABEL:].strip(), number
            start = found.end()


def read_measurements(output: str) -> tuple[tuple[str, float], ...]:
    """Of several with one label, the last counts."""
    lines = (line for line in without_source(redact(output).splitlines()) if not _FRAME.match(line))
    latest: dict[str, float] = {}
    for label, number in reversed(list(numbers_in("\n".join(lines)))):
        latest.setdefault(label, number)
    return tuple(latest.items())[:_MOST]
