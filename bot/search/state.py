"""Where a search stands: what is believed, which window is left, and which positions in it are worth a build."""

from dataclasses import dataclass

import numpy as np

from bot.search import skips
from bot.search.belief import Belief, beliefs, boundary_prior
from bot.search.model import Question
from bot.search.tally import Floats, Mask, Tally, first, last

_SETTLED = 0.1
_PASSES_BEFORE_THE_BAD_END = 3
_NEGLIGIBLE_PRIOR = 1 / 16


@dataclass(frozen=True)
class State:
    question: Question
    tally: Tally
    steering: Belief
    judging: Belief
    low: int
    """The last position taken for good, or -1."""
    high: int
    """The first position taken for bad, or `size + 1`."""
    usable: Floats
    """The chance that each position does not skip."""
    open: Mask
    """The positions between `low` and `high` that are worth a build."""
    anchor: int | None
    """The position to run until it shows the target, where that comes first."""

    @property
    def window_mass(self) -> Floats:
        """The steering belief, given that the target starts inside the window."""
        mass = np.zeros_like(self.steering.mass)
        inside = slice(self.low + 1, self.high + 1)
        mass[inside] = self.steering.mass[inside] + 1e-12
        return mass

    @property
    def confidence(self) -> float:
        """The probability, whatever the prior, that the target starts inside the window."""
        return min(1.0, float(self.judging.mass[self.low + 1 : self.high + 1].sum()))


def assess(question: Question, tally: Tally) -> State:
    steering, judging = beliefs(question, tally)
    # Until a test has failed, nothing tells how much a pass is worth, so passes are taken at face value.
    good = (steering.bad < _SETTLED) | (not tally.fails.any())
    low = last((tally.passes > 0) & good, -1)
    high = first((tally.fails > 0) & (steering.bad > 1 - _SETTLED), question.size + 1)
    usable = skips.usable_chance(tally.skipped, tally.runs > 0)
    worth = _open_positions(question, tally, usable, low, high)
    return State(question, tally, steering, judging, low, high, usable, worth, _anchor(question, tally))


def _open_positions(question: Question, tally: Tally, usable: Floats, low: int, high: int) -> Mask:
    worth = skips.worth_trying(tally.skipped, usable, low, high)
    if _hidden_by_another_failure(question, tally, worth, low):
        return np.zeros_like(worth)
    return worth if worth.any() else skips.spot_checks(tally.skipped, low, high)


def _hidden_by_another_failure(question: Question, tally: Tally, worth: Mask, low: int) -> bool:
    """A known target never showed, passes give way to skips up to the bad end, and little lies in between."""
    if not question.target_known or tally.fails.any() or low < 0 or not tally.skipped[-1]:
        return False
    prior = boundary_prior(question.size, question.prior)
    return bool(tally.skipped[low:].sum() > 2 and prior[worth[1:]].sum() < _NEGLIGIBLE_PRIOR and worth.sum() > 1)


def _anchor(question: Question, tally: Tally) -> int | None:
    if tally.skipped.all():
        return None
    end = last(~tally.skipped, 0)
    if not question.target_known:
        return None if tally.fails[end] else end
    if tally.fails.any():
        return None
    elusive = np.count_nonzero(tally.passes) >= _PASSES_BEFORE_THE_BAD_END and end == question.size
    return end if tally.passes[end] or (question.repeatable and elusive) else None
