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

# A position put on the wrong side costs a search into it and another away from it. This is more than those, since
# builds are scarcer than their price in runs suggests.
_BUILDS_LOST_TO_A_WRONG_TURN = 40
# A second build of a position also waits in a queue, and evicts another.
REBUILD_PENALTY = 3


def first_batch(steering: Belief, position: int) -> int:
    """About enough runs to see a bad position fail twice."""
    weights = steering.rates_at(position, stop=position + 1)
    rate = weights @ RATES / weights.sum() if weights.sum() > 0 else 1.0
    return int(np.clip(round(1.8 / rate), 2, LONGEST_BATCH // 2))


def runs_before_leaving(steering: Belief, judging: Belief, position: int, build_cost: float, doubt: float) -> int:
    """The runs of a held build that are cheaper than the builds that they are expected to save."""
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
    """A batch toward proof that the target starts after `low` and by `high`, and the log odds that it should add."""
    inside = _BINOMIAL @ judging.rates_at(position, low + 1, high + 1)
    outside = _BINOMIAL @ (judging.rates_at(position, stop=low + 1) + judging.rates_at(position, start=high + 1))
    odds = np.log(np.maximum(inside, 1e-300)) - np.log(np.maximum(outside, 1e-300))
    capped = np.minimum(odds, np.log(1.5 / doubt))
    progress = (inside * capped).sum(axis=1) / max(inside[0, 0], 1e-300) - capped[0, 0]
    if progress.max() <= 1e-6:
        return LONGEST_BATCH // 4, 0.0
    runs = 1 + int(np.argmax(progress[1:] >= 0.7 * progress[1:].max()))
    return runs, float(progress[runs])
