"""Which positions are worth trying, given that skips come in stretches."""

import numpy as np

from bot.search.tally import Floats, Ints, Mask, first, last

# The line is modelled as a two-state Markov chain, whose stretch length and skipped share are both unknown.
_LENGTH, _SHARE = (grid.reshape(-1, 1) for grid in np.meshgrid([0.5, 3, 12, 50, 200, 1000], [0.05, 0.2, 0.6]))
_PROMISING = 0.35
_FEW_STRETCHES = 4
_HIDDEN = 0.3


def usable_chance(skipped: Mask, usable: Mask) -> Floats:
    """The probability that a trial of each position would not skip, given those known either way."""
    if not skipped.any():
        return np.ones(len(skipped))
    known = np.flatnonzero(skipped | usable)
    state = skipped[known]
    positions = np.arange(len(skipped))
    # Infinitely distant neighbours stand in beyond both ends.
    where, padded = np.concatenate([[-np.inf], known, [np.inf]]), np.concatenate([[False], state, [False]])
    right = np.searchsorted(known, positions) + 1
    left = right - 1
    arrive = _transition(padded[left], np.zeros_like(skipped), positions - where[left])
    leave = _transition(np.zeros_like(skipped), padded[right], where[right] - positions)
    across = _transition(padded[left], padded[right], where[right] - where[left])
    fit = np.log(_transition(padded[:-2], state, np.diff(where[:-1]))).sum(axis=1)
    weights = np.exp(fit - fit.max())
    return np.asarray(weights @ (arrive * leave / across) / weights.sum())


def _transition(from_skip: Mask, to_skip: Mask, distance: Floats) -> Floats:
    skip = _SHARE + (from_skip - _SHARE) * np.exp(-distance / _LENGTH)
    return np.asarray(np.where(to_skip, skip, 1 - skip))


def worth_trying(skipped: Mask, chance: Floats, low: int, high: int) -> Mask:
    """The positions strictly between `low` and `high`, less those that seem to lie inside a stretch of skips."""
    worth = np.zeros_like(skipped)
    worth[low + 1 : high] = ~skipped[low + 1 : high]
    skips = _skips_between(skipped, low, high)
    if len(skips):
        inside = slice(skips[0], skips[-1])
        worth[inside] &= chance[inside] >= _PROMISING
    return worth


def edge_mass(mass: Floats, broken: Mask, chance: Floats, allowed: Mask, low: int, high: int) -> Floats | None:
    """Where a stretch probably hides the boundary, `mass` with that share added to where the stretch may end."""
    skips = _skips_between(broken, low, high)
    hidden = mass[~(np.append(allowed, False) | np.insert(allowed, 0, False))].sum() / mass.sum()
    if len(skips) < 2 or hidden < _HIDDEN:
        return None
    edges = np.zeros_like(mass)
    edges[1:-1] = np.abs(np.diff(chance))
    edges[: low + 1] = edges[skips[0] + 1 : skips[-1] + 1] = edges[high + 1 :] = 0
    return np.asarray(mass / mass.sum() + hidden * edges)


def spot_checks(skipped: Mask, low: int, high: int) -> Mask:
    """A bounded few positions inside a seeming stretch, to try before it is taken for one."""
    checks = np.zeros_like(skipped)
    skips = _skips_between(skipped, low, high)
    if len(skips):
        checks[np.rint(np.linspace(skips[0], skips[-1], 5)).astype(int)] = True
        gaps = np.flatnonzero(np.diff(skips) > 1)
        if len(gaps) < _FEW_STRETCHES:
            checks[(skips[gaps] + skips[gaps + 1]) // 2] = True
    return checks & ~skipped


def _skips_between(skipped: Mask, low: int, high: int) -> Ints:
    return low + 1 + np.flatnonzero(skipped[low + 1 : high])


def outermost(skipped: Mask, usable: Mask) -> tuple[int, int] | None:
    """The positions to stand in for the two ends, or to try next as such. None if no two seem usable."""
    start, stop = _first_usable(skipped, usable), _first_usable(skipped[::-1], usable[::-1])
    if start is None or stop is None or start >= len(skipped) - 1 - stop:
        return None
    return start, len(skipped) - 1 - stop


def _first_usable(skipped: Mask, usable: Mask) -> int | None:
    """Strides double until one lands clear of the skips, and then the way back is halved."""
    known = first(usable, len(skipped))
    strides = (stride for stride in (0, *(2**power for power in range(len(skipped).bit_length()))) if stride < known)
    landing = next((stride for stride in strides if not skipped[stride]), None)
    if landing is not None or not usable.any():
        return landing
    return (last(skipped[:known], known - 1) + known + 1) // 2
