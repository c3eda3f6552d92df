"""Observations counted by position, which makes their order irrelevant."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bot.search.model import Observation, Outcome, Question

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Tally:
    """Each array is indexed by position. Nothing is counted at a skipped one."""

    passes: Ints
    fails: Ints
    skipped: Mask

    @property
    def size(self) -> int:
        return len(self.skipped) - 1

    @property
    def runs(self) -> Ints:
        return self.passes + self.fails


def count(question: Question, observations: Sequence[Observation]) -> Tally:
    def counted(outcome: Outcome) -> Ints:
        positions = np.array([seen.position for seen in observations if seen.outcome == outcome], dtype=np.int64)
        return np.bincount(positions, minlength=question.size + 1)

    passes, fails, skipped = counted(Outcome.PASS), counted(Outcome.FAIL), counted(Outcome.SKIP) > 0
    if not question.repeatable:
        # A build that both passed and failed proves neither.
        skipped |= (passes > 0) & (fails > 0)
    passes[skipped] = fails[skipped] = 0
    if not question.repeatable:
        # What failed before a certain pass was reverted, and is not what breaks the bad end.
        fails[: last(passes > 0, default=0)] = 0
    return Tally(passes, fails, skipped)


def first(mask: Mask, default: int) -> int:
    return int(mask.argmax()) if mask.any() else default


def last(mask: Mask, default: int) -> int:
    return len(mask) - 1 - int(mask[::-1].argmax()) if mask.any() else default
