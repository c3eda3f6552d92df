"""Read the number that a test printed."""

import json
import math
import re
from collections.abc import Iterator

from workers.config.settings import Metric


def read_metric(output: str, metric: Metric) -> float | None:
    """The last one printed, since benchmarks report after they warm up."""
    found = re.findall(metric.pattern, output, re.MULTILINE) if metric.pattern else _values(output, metric.key or "")
    numbers = [number for value in found if (number := _number(value)) is not None]
    return numbers[-1] if numbers else None


def _values(output: str, key: str) -> Iterator[object]:
    """`key` is a dotted path, such as `benchmarks.0.real_time`, into JSON that starts a line."""
    for start in re.finditer(r"^[{\[]", output, re.MULTILINE):
        try:
            value = json.JSONDecoder().raw_decode(output, start.start())[0]
            for part in [key] if isinstance(value, dict) and key in value else key.split("."):
                value = value[int(part) if isinstance(value, list) else part]
        except (ValueError, LookupError, TypeError, RecursionError):
            continue
        yield value


def _number(value: object) -> float | None:
    text = str(value).strip()
    if re.fullmatch(r"\d{1,3}(,\d{3})+(\.\d+)?", text):
        text = text.replace(",", "")
    try:
        number = float(text)
    except ValueError:
        return None
    return number if math.isfinite(number) else None
