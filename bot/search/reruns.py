"""How many times to run a test. Each choice looks ahead over every count of failures that a batch could bring."""

import math

import numpy as np

from bot.search.belief import Belief
from bot.search.rates import RATES
from bot.search.tally import Floats

LONGEST_BATCH = 32
_BATCHES = np.arange(LONGEST_BATCH + 1)
_WAYS = np.array([[math.comb(runs, fails) for fails in _BATCHES] for runs in _BATCHES], dtype=float)
_PASSES = np.maximum(_BATCHES[:, None] - _BATCHES, 0)
# Indexed by runs, failures among them, and rate.
_BINOMIAL = _WAYS[..., None] * RATES ** _BATCHES[:, None] * (1 - RATES) ** _PASSES[..., None]

# What it costs to take a good commit for bad, or the reverse: the search goes the wrong way and must come back. The
# figure is higher than the builds really lost, since builds are scarcer than their price in runs suggests.
_BUILDS_LOST_TO_A_WRONG_TURN = 40
# Building a position again counts as this many builds, since it also waits in a queue and displaces another's build.
REBUILD_PENALTY = 3
# A first batch aims at this many failures of a bad position: two, less a little for rounding.
_FAILURES_WANTED = 1.8
# Odds beyond this many times those that a proof needs count for nothing, so no batch overshoots the proof.
_ODDS_TO_SPARE = 1.5
# The shortest batch that brings this share of the best batch's gain is taken, since the rest comes slowly.
_ENOUGH_OF_THE_GAIN = 0.7
_NO_GAIN = 1e-6
_ALMOST_ZERO = 1e-300


def first_batch(steering: Belief, position: int) -> int:
    """About enough runs to see a bad position fail twice."""
    weights = steering.rates_at(position, stop=position + 1)
    rate = weights @ RATES / weights.sum() if weights.sum() > 0 else 1.0
    return int(np.clip(round(_FAILURES_WANTED / rate), 2, LONGEST_BATCH // 2))


def runs_before_leaving(steering: Belief, judging: Belief, position: int, build_cost: float, doubt: float) -> int:
    """How many more runs to make on a build that a slot still holds: as many as cost less than the builds they save."""
    as_bad = _BINOMIAL @ steering.rates_at(position, stop=position + 1)
    as_good = _BINOMIAL @ steering.rates_at(position, start=position + 1)
    wrong_turn = np.minimum(as_bad, as_good).sum(axis=1)
    rebuild = _unproven(steering, judging, position, position, doubt)
    rebuild += _unproven(steering, judging, position, position + 1, doubt)
    cost = _BATCHES + build_cost * (_BUILDS_LOST_TO_A_WRONG_TURN * wrong_turn + REBUILD_PENALTY * rebuild)
    return int(cost.argmin())


def _unproven(steering: Belief, judging: Belief, position: int, hypothesis: int, doubt: float) -> Floats:
    """By batch length, the chance that `hypothesis` holds but that its proof needs `position` to be built again."""
    start, stop = (position + 1, None) if hypothesis == position else (0, position + 1)
    against = _BINOMIAL @ judging.rates_at(position, start, stop)
    support = _BINOMIAL @ judging.rates_at(position, hypothesis, hypothesis + 1)
    chance = _BINOMIAL @ steering.rates_at(position, hypothesis, hypothesis + 1)
    return np.asarray((chance * (against > support * doubt / 2)).sum(axis=1))


def proving_batch(judging: Belief, position: int, low: int, high: int, doubt: float) -> tuple[int, float]:
    """How many runs to make at `position` toward proof that the target starts after `low` and by `high`.

    Also gives the gain expected of them: how far they should raise the log odds of that claim, if it is true.
    """
    # Both are indexed by runs and by failures among them: the chance of that result with the claim true, and false.
    inside = _BINOMIAL @ judging.rates_at(position, low + 1, high + 1)
    outside = _BINOMIAL @ (judging.rates_at(position, stop=low + 1) + judging.rates_at(position, start=high + 1))
    odds = np.log(np.maximum(inside, _ALMOST_ZERO)) - np.log(np.maximum(outside, _ALMOST_ZERO))
    capped = np.minimum(odds, np.log(_ODDS_TO_SPARE / doubt))
    progress = (inside * capped).sum(axis=1) / max(inside[0, 0], _ALMOST_ZERO) - capped[0, 0]
    if progress.max() <= _NO_GAIN:
        return LONGEST_BATCH // 4, 0.0
    runs = 1 + int(np.argmax(progress[1:] >= _ENOUGH_OF_THE_GAIN * progress[1:].max()))
    return runs, float(progress[runs])
