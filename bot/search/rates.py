"""How often a test may fail on each side of the boundary, before anything is seen."""

import numpy as np

from bot.search.tally import Floats

RATES = np.array([0, 0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 1])
_GOOD_SIDE = np.array([760, 50, 50, 70, 35, 12, 10, 7, 3, 3, 0, 0, 0, 0, 0, 0, 0])
_BAD_SIDE = np.array([0, 0, 0, 10, 20, 25, 40, 60, 55, 55, 50, 55, 50, 45, 20, 15, 500])
_EVERYWHERE = np.array([0, 0, 10, 30, 40, 40, 50, 70, 60, 60, 50, 50, 50, 50, 20, 20, 400])

# Rates closer than this on the arcsine scale would take hundreds of runs to tell apart, so they count as alike.
_LEAST_CONTRAST = 0.33


def _normalised(weights: Floats) -> Floats:
    return np.asarray(weights / weights.sum())


def _around_a_boundary() -> Floats:
    angle = np.arcsin(np.sqrt(RATES))
    distinct = (angle[None, :] - angle[:, None] >= _LEAST_CONTRAST) | (RATES[:, None] == 0)
    return _normalised(np.outer(_GOOD_SIDE, _BAD_SIDE) * distinct)


# Each is indexed by the good side's rate, then the bad side's.
AROUND_A_BOUNDARY = _around_a_boundary()
FAILING_EVERYWHERE = _normalised(np.outer(RATES == 0, _EVERYWHERE))
FAILING_NOWHERE = _normalised(np.outer(RATES == 0, _BAD_SIDE))

LOG_FAIL = np.log(np.maximum(RATES, 1e-30))
LOG_PASS = np.log(np.maximum(1 - RATES, 1e-30))
