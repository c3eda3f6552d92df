"""Read the number that a test printed."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any

from workers.config.settings import Metric

_DECODER = json.JSONDecoder()
_FIRST_PIECE = 64


def read_metric(output: str, metric: Metric) -> float | None:
    """The last one printed, since benchmarks report after they warm up."""
    found = re.findall(metric.pattern, output, re.MULTILINE) if metric.pattern else _values(output, metric.key or "")
    numbers = [number for value in found if (number := _number(value)) is not None]
    return numbers[-1] if numbers else None


def _values(output: str, key: str) -> Iterator[object]:
    """`key` is a dotted path, such as `benchmarks.0.real_time`, into JSON that starts a line."""
    for start in re.finditer(r"^[{\[]", output, re.MULTILINE):
        try:
            value = _json_at(output, start.start())
            for part in [key] if isinstance(value, dict) and key in value else key.split("."):
                value = value[int(part) if isinstance(value, list) else part]
        except (ValueError, LookupError, TypeError, RecursionError):
            continue
        yield value


def _json_at(output: str, start: int) -> Any:
    """The value that starts there, or a ValueError.

    The decoder gets a piece that grows as needed. With the whole output, each line like `[INFO] ...` would take time
    in proportion to all that came before it, since a decoding error counts the lines up to its place.
    """
    size = _FIRST_PIECE
    while True:
        # No number or string spans lines, so a piece of whole lines is either wrong or unfinished at its very end.
        end = output.find("\n", start + size) + 1 or len(output)
        piece = output[start:end]
        try:
            return _DECODER.raw_decode(piece)[0]
        except json.JSONDecodeError as error:
            if error.pos < len(piece) or end == len(output):
                raise
        size = 4 * len(piece)


def _number(value: object) -> float | None:
    text = str(value).strip()
    if re.fullmatch(r"\d{1,3}(,\d{3})+(\.\d+)?", text):
        text = text.replace(",", "")
    try:
        number = float(text)
    except ValueError:
        return None
    return number if math.isfinite(number) else None
