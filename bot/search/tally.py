"""Observations counted by position, which makes their order irrelevant."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bot.search.model import Observation, Outcome, Question

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]

# Passes in a row that are less likely than this at the earlier failure rate show that the failure is gone.
_LUCK = 1e-4


@dataclass(frozen=True)
class Tally:
    """Each array is indexed by position. Nothing is counted at a skipped one."""

    passes: Ints
    fails: Ints
    skipped: Mask
    broken: Mask
    """The skips that took a build to find. Only these hint that their neighbours skip too."""

    @property
    def size(self) -> int:
        return len(self.skipped) - 1

    @property
    def runs(self) -> Ints:
        return self.passes + self.fails


def tally_up(question: Question, observations: Sequence[Observation]) -> Tally:
    def counted(outcome: Outcome) -> Ints:
        positions = np.array([seen.position for seen in observations if seen.outcome == outcome], dtype=np.int64)
        return np.bincount(positions, minlength=question.size + 1)

    passes, fails, skipped = counted(Outcome.PASS), counted(Outcome.FAIL), counted(Outcome.SKIP) > 0
    if not question.repeatable:
        # A build that both passed and failed proves neither.
        skipped |= (passes > 0) & (fails > 0)
    passes[skipped] = fails[skipped] = 0
    # What failed before a certain pass was reverted, and is not what breaks the bad end.
    certain_pass = _last_certain_pass(passes, fails) if question.repeatable else last(passes > 0, default=0)
    reverted = np.flatnonzero(fails[:certain_pass])
    passes[reverted] = fails[reverted] = 0
    broken = skipped.copy()
    broken[[seen.position for seen in observations if seen.foreseen]] = False
    return Tally(passes, fails, skipped, broken)


def _last_certain_pass(passes: Ints, fails: Ints) -> int:
    """The last position whose run of passes cannot be luck, given how often the failing ones before it fail."""
    failed, passed = np.cumsum(fails), np.cumsum(passes * (fails > 0))
    for position in np.flatnonzero((passes > 0) & (fails == 0) & (failed > 0))[::-1]:
        a, b = failed[position] + 1, passed[position] + 1
        if np.prod((b + np.arange(passes[position])) / (a + b + np.arange(passes[position]))) < _LUCK:
            return int(position)
    return 0


def first(mask: Mask, default: int) -> int:
    return int(mask.argmax()) if mask.any() else default


def last(mask: Mask, default: int) -> int:
    return len(mask) - 1 - int(mask[::-1].argmax()) if mask.any() else default
