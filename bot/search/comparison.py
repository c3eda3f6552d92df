"""How two sets of measurements differ, by ranks, so that outliers and the shape of the noise do not matter."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

_Z_95 = 1.96


@dataclass(frozen=True)
class Comparison:
    p_value: float
    """Of the one-sided Mann-Whitney test that the later values are higher."""
    size: float
    """The Hodges-Lehmann estimate: the median of all differences."""
    low: float
    high: float


@lru_cache(maxsize=256)
def compare(before: tuple[float, ...], after: tuple[float, ...]) -> Comparison:
    from scipy.stats import mannwhitneyu

    differences = np.sort(np.subtract.outer(after, before), axis=None)
    pairs = len(differences)
    margin = max(int(pairs / 2 - _Z_95 * np.sqrt(pairs * (len(before) + len(after) + 1) / 12)) - 1, 0)
    p_value = mannwhitneyu(after, before, alternative="greater").pvalue if differences.any() else 1.0
    size, low, high = np.median(differences), differences[margin], differences[-1 - margin]
    return Comparison(float(p_value), float(size), float(low), float(high))
