"""When a search is over. Nothing here reads the question's prior."""

import math
from collections.abc import Sequence

import numpy as np

from bot.search.model import Conclusion
from bot.search.state import State
from bot.search.tally import first, last

DOUBT = 0.003
"""The chance of being wrong that a conclusion about a test may leave."""
CLEAN_RUNS = 30
"""Passes of the bad end after which a test counts as not failing. One that fails a run in five rarely gets so far."""
MOST_RUNS = 1500
_MOST_RUNS_OF_A_WITNESS = 150
# A test that fails this share of its runs is broken, not flaky.
_ALWAYS = 0.95


def telling_passes(failing: Sequence[tuple[int, int]]) -> int:
    """How many passes in a row are too many for a test that fails as often as these pairs of passes and failures."""
    passes, failures = sum(each for each, _ in failing), sum(each for _, each in failing)
    needed = min(math.log(DOUBT) / math.log((passes + 1) / (passes + failures + 2)), CLEAN_RUNS)
    # A power of two, so that a few more runs seldom change it and reopen what was settled.
    return 1 << (math.ceil(needed) - 1).bit_length()


def conclude(state: State) -> Conclusion | None:
    tally = state.tally
    if state.question.repeatable and tally.fails.any() and _exhausted(state):
        return _proven(state) or _out_of_runs(state)
    if state.anchor is not None:
        clean = tally.passes[state.anchor] >= (CLEAN_RUNS if state.question.repeatable else 1)
        return _never_seen(state) if clean else None
    if not tally.fails.any():
        return None if state.open.any() else _never_seen(state)
    return _proven(state)


def candidates(state: State, conclusion: Conclusion | None) -> range:
    if conclusion and conclusion.kind not in ("boundary", "range"):
        return range(0)
    tally, bad = state.tally, state.judging.bad
    if conclusion and (state.confidence >= 1 - DOUBT or not tally.fails.any()):
        low, high = state.low, state.high
    else:
        low = last((tally.passes > 0) & (bad <= DOUBT), -1)
        high = first((tally.fails > 0) & (bad >= 1 - DOUBT), tally.size)
    return range(max(low, 0) + 1, min(high, tally.size) + 1)


def unseen_bad_end(state: State) -> int | None:
    """The end that has yet to fail before a test that comes and goes at the good end is called flaky."""
    end = last(~state.tally.skipped, 0)
    return end if state.high == 0 and _comes_and_goes(state) and not state.tally.fails[end] else None


def _never_seen(state: State) -> Conclusion:
    tally = state.tally
    if tally.passes[-1] or (state.question.target_known and tally.passes.any()):
        return Conclusion("not_reproduced", confidence=float(state.judging.mass[-1]))
    return Conclusion("range")


def _proven(state: State) -> Conclusion | None:
    if state.open.any() or state.confidence < 1 - DOUBT or unseen_bad_end(state) is not None:
        return None
    if state.high == 0:
        return Conclusion("flaky" if _comes_and_goes(state) else "already_broken", confidence=state.confidence)
    if state.high == state.low + 1:
        return Conclusion("boundary", state.high, state.confidence)
    return Conclusion("range", confidence=state.confidence)


def _comes_and_goes(state: State) -> bool:
    return bool(state.tally.fails.sum() < _ALWAYS * np.sum(state.tally.runs))


def _exhausted(state: State) -> bool:
    """Some doubts are beyond reruns, as when all but one position skip."""
    runs = state.tally.runs
    stuck = not state.open.any() and (runs[state.witnesses] >= _MOST_RUNS_OF_A_WITNESS).all()
    return bool(stuck or runs.sum() >= MOST_RUNS)


def _out_of_runs(state: State) -> Conclusion:
    everywhere = float(state.judging.mass[0])
    if everywhere > 0.5 and state.tally.fails[0] and _comes_and_goes(state):
        return Conclusion("flaky", confidence=everywhere)
    return Conclusion("range", confidence=1 - 2 * DOUBT)
