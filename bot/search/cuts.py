"""Where to build next: the positions that tell most for their cost.

A build of position `x` cuts the hypotheses into those up to `x` and those after it.
"""

from collections.abc import Collection

import numpy as np

from bot.search.tally import Floats, Ints, Mask

_QUANTILES = np.arange(1, 16) / 16
_SUSPECTS = 8
_SWEEPS = 8
# Scales down the cuts that are rated by entropy alone, so that one from the planned search tree wins a near tie.
# Entropy overrates a cut that leaves a suspect in the middle of a side.
_UNPLANNED = 0.9


def best_cut(mass: Floats, allowed: Mask, value: Floats) -> int:
    """The cut to make alone. `value` is what a bit is worth at each position."""
    below = _below(mass)
    gain = _UNPLANNED * _information(below, ())
    landmarks = _landmarks(below, np.flatnonzero(allowed))
    builds = _builds_by_first_cut(np.concatenate([[0], below[landmarks], [1]]))
    gain[landmarks] = np.maximum(gain[landmarks], 1 - (builds - builds.min()))
    return _argmax(gain * value, allowed)


def best_cuts(mass: Floats, allowed: Mask, value: Floats, pending: Collection[int], count: int) -> list[int]:
    """Up to `count` cuts that tell most together with those whose results are pending."""
    below = _below(mass)

    def best_beside(chosen: list[int]) -> int:
        taken = [*pending, *chosen]
        free = allowed.copy()
        free[taken] = False
        return _argmax(_information(below, taken) * value, free)

    chosen: list[int] = []
    for _ in range(min(count, int(allowed.sum() - allowed[list(pending)].sum()))):
        chosen.append(best_beside(chosen))
    # Greedy choice halves and quarters. Choosing each again beside the others evens the parts out.
    for _ in range(_SWEEPS * len(chosen) if len(chosen) > 1 else 0):
        chosen = [*chosen[1:], best_beside(chosen[1:])]
    return chosen


def entropy(mass: Floats) -> float:
    return float(_surprise(mass / mass.sum()).sum())


def _below(mass: Floats) -> Floats:
    return np.asarray(np.cumsum(mass)[:-1] / mass.sum())


def _surprise(probability: Floats) -> Floats:
    return np.asarray(-probability * np.log2(np.maximum(probability, 1e-300)))


def _information(below: Floats, taken: Collection[int]) -> Floats:
    """The bits that a cut at each position adds to the cuts already taken."""
    cuts = np.array(sorted(taken), dtype=np.int64)
    edges = np.concatenate([[0], below[cuts], [1]])
    part = np.searchsorted(cuts, np.arange(len(below)))
    return _surprise(below - edges[part]) + _surprise(edges[part + 1] - below) - _surprise(np.diff(edges))[part]


def _argmax(score: Floats, allowed: Mask) -> int:
    return int(np.where(allowed, score, -np.inf).argmax())


def _landmarks(below: Floats, allowed: Ints) -> Ints:
    """The few cuts worth planning with: on both sides of each heavy hypothesis, and at even quantiles."""
    parts = np.diff(np.concatenate([[0], below[allowed], [1]]))
    heavy = np.argsort(-parts, kind="stable")[:_SUSPECTS]
    heavy = heavy[parts[heavy] > 0.02]
    indices = np.concatenate([heavy - 1, heavy, np.searchsorted(below[allowed], _QUANTILES)])
    return np.asarray(allowed[sorted(set(np.clip(indices, 0, len(allowed) - 1)))])


def _builds_by_first_cut(edges: Floats) -> Floats:
    """For each inner edge, the expected depth of the best search tree over the parts that starts with it."""
    parts = len(edges) - 1
    depth = np.zeros((parts + 1, parts + 1))
    for width in range(2, parts):
        start = np.arange(parts - width + 1)[:, None]
        cut, stop = start + np.arange(1, width), start + width
        best = (depth[start, cut] + depth[cut, stop]).min(axis=1, keepdims=True)
        depth[start, stop] = best + edges[stop] - edges[start]
    return np.asarray(1 + depth[0, 1:parts] + depth[1:parts, parts])
