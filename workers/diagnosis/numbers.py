"""Compare the numbers in two failures, which their signatures leave out."""

import math
import re
from collections import defaultdict

from workers.diagnosis.matching import GPU_MEMORY, shows
from workers.diagnosis.model import Failure

_MATERIAL_RATIO = 2
_INCIDENTAL = re.compile(
    r"^.{0,200}?\.\w+:\d+\] |(?<!\S)\S*/\S*|\.[A-Za-z]\w*(?::\d+)+|\(\d+\):|\bline \d+|\[\d+\]|==\d+=="  # places, pids
    r"|\d+(?:[-:]\d+){2,}[\w.:+-]*|\d[\d.]*+ ?(?:[mnuµ]?s|sec(?:ond)?s?|min(?:ute)?s?)\b"  # times
    r"|\b(?:[pt]?id|process|thread|port|rank|seed|commit|run_id|device|ordinal)\W{1,3}\w+|\d+ +(?=Segm|Abort|Bus|Ill)",
    re.IGNORECASE,
)
_TOKEN = re.compile(
    r"(?P<number>(?<![\w.])[-+]?(?:\d++(?:\.\d*+)?(?:e[-+]?\d+)?|nan|inf)(?!\w|\.\d))|[^\W\d][\w-]*+(?:\.\d+)*+|\w+"
)
# NumPy gives the size of a mismatch a few lines below its assertion.
_MISMATCH = re.compile(r"Max absolute difference.*")


def _numbers(failure: Failure) -> dict[str, list[float]]:
    """By the word before them, so that they pair up however each log wraps the message."""
    below = [] if _MISMATCH.search(failure.error) else _MISMATCH.findall(failure.excerpt)[-1:]
    numbers, word = defaultdict(list), ""
    for token in _TOKEN.finditer(_INCIDENTAL.sub(" ", " ".join([failure.error.removesuffix("..."), *below]))):
        if token["number"]:
            numbers[word].append(float(token[0]))
        else:
            word = token[0]
    return numbers


def _far_apart(first: float, second: float) -> bool:
    if not (math.isfinite(first) and math.isfinite(second)):
        return str(first) != str(second)
    return abs(first - second) > max(abs(first), abs(second)) / _MATERIAL_RATIO


def numbers_differ(seen: Failure, target: Failure) -> bool:
    """Whether the two match, but a value in one's message is more than twice that in the other's."""
    if not shows(seen, target) or target.kind in ("timeout", "infra", "fetch") or target.message == GPU_MEMORY:
        return False
    ours, theirs = _numbers(seen), _numbers(target)
    return any(any(map(_far_apart, values, theirs.get(word, ()))) for word, values in ours.items())
