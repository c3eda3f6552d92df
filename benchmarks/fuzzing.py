"""What the fuzzers of logs and pins share."""

import random

GROWTH = 10
# Linear time gives 10 and quadratic time 100.
WORST_RATIO = 35


def fragment(text: str, chance: random.Random, whole_lines: float) -> slice:
    """A random piece, which with the probability `whole_lines` is widened to its lines."""
    start = chance.randrange(len(text) + 1)
    end = start + chance.choice((0, 1, 2, 5, 20, 80))
    if chance.random() < whole_lines:
        return slice(text.rfind("\n", 0, start) + 1, text.find("\n", end) + 1 or len(text))
    return slice(start, end)
