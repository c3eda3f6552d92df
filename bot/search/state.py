"""Where a search stands: what is believed, which window is left, and which positions in it are worth a build."""

from dataclasses import dataclass

import numpy as np

from bot.search import skips
from bot.search.belief import Belief, beliefs, boundary_prior
from bot.search.model import Question
from bot.search.tally import Floats, Mask, Tally, first, last

# With no log and a bad end that skips, so many of its neighbours are tried before the skips count as a long stretch.
_STEPS_BACK_FROM_THE_BAD_END = 6
# With a log, the bad end is built once so many builds have failed to show the target, in case it never shows.
_MISSES_BEFORE_THE_BAD_END = 3
# A commit with this much of the prior is tried even where its neighbours skip.
_SUSPECT = 0.2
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
    def witnesses(self) -> list[int]:
        """The positions whose runs make the proof. With no good one, the bad end shows whether the rates differ."""
        edges = {self.low, self.high, *([last(~self.tally.skipped, -1)] if self.low < 0 else [])}
        return sorted(position for position in edges if 0 <= position <= self.question.size)

    @property
    def confidence(self) -> float:
        """The probability, whatever the prior, that the target starts inside the window."""
        return min(1.0, float(self.judging.mass[self.low + 1 : self.high + 1].sum()))


def assess(question: Question, tally: Tally) -> State:
    steering, judging = beliefs(question, tally)
    # Until a test has failed, nothing tells how much a pass is worth, so passes are taken at face value.
    good = (steering.bad < 0.5) | (not tally.fails.any())
    low = last((tally.passes > 0) & good, -1)
    high = first((tally.fails > 0) & (steering.bad >= 0.5), question.size + 1)
    usable = skips.usable_chance(tally.broken, tally.runs > 0)
    worth = _open_positions(question, tally, usable, low, high)
    return State(question, tally, steering, judging, low, high, usable, worth, _anchor(question, tally))


def _open_positions(question: Question, tally: Tally, usable: Floats, low: int, high: int) -> Mask:
    prior = np.concatenate([[0], boundary_prior(question.size, question.prior), [0]])
    suspect_or_parent = np.maximum(prior[:-1], prior[1:]) >= _SUSPECT
    worth = skips.worth_trying(tally.skipped, np.where(suspect_or_parent, 1, usable), low, high)
    little_left = worth.sum() > 1 and prior[:-1][worth].sum() < _NEGLIGIBLE_PRIOR
    if little_left and _hidden_by_another_failure(question, tally, low):
        return np.zeros_like(worth)
    return worth if worth.any() else skips.spot_checks(tally.skipped, low, high)


def _hidden_by_another_failure(question: Question, tally: Tally, low: int) -> bool:
    """A known target has never shown, and passes give way to skips that reach the bad end."""
    unseen = question.target_known and not tally.fails.any()
    return bool(unseen and low >= 0 and tally.skipped[-1] and tally.broken[low:].sum() > 2)


def _anchor(question: Question, tally: Tally) -> int | None:
    if tally.skipped.all():
        return None
    end = last(~tally.skipped, 0)
    if not question.target_known:
        in_a_stretch = tally.broken[end:].sum() >= _STEPS_BACK_FROM_THE_BAD_END
        return None if tally.fails[end] or (in_a_stretch and not tally.passes[end]) else end
    if not question.bad_end_seen and end == question.size and not tally.fails[end]:
        return end
    if tally.fails.any():
        return None
    # A certain pass narrows the range, so only a test's passes count as misses.
    misses = tally.broken.sum() + question.repeatable * np.count_nonzero(tally.passes)
    return end if tally.passes[end] or (misses >= _MISSES_BEFORE_THE_BAD_END and end == question.size) else None
