"""Add up what the clues say into probabilities.

A clue's weight is the odds that it points to the right commit. They are shared among the commits that it fits, so a
file that fifty commits touch says little about each. Clues of different families that agree count for more than
their sum.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from enum import Enum, auto

from bot.record.history import Ranking, Suspect

_LISTED = 10
_REASONS = 4
# Odds are raised to this power, so that one strong suspect stands out from many weak ones.
_SHARPNESS = 1.5

Fits = Mapping[str, tuple[float, str]]
"""For each commit, how well a clue fits it, where 1 is well, and the reason in words."""


class Family(Enum):
    """Kinds of clue that are independent of each other."""

    FILE = auto()
    LINE = auto()
    TEXT = auto()
    MESSAGE = auto()


class Scoreboard:
    """Collects the odds and the reasons for each commit."""

    def __init__(self, commits: Sequence[str], doubt: float) -> None:
        """`doubt` is the belief that stays spread evenly, however clear the log."""
        self._doubt = doubt
        self._commits = commits
        self._odds: dict[str, dict[Family, float]] = defaultdict(lambda: defaultdict(float))
        self._reasons: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        self._factors: dict[str, float] = defaultdict(lambda: 1.0)

    def add(self, family: Family, weight: float, fits: Fits) -> None:
        """Share a clue's `weight` among the commits that it fits."""
        total = max(1.0, sum(strength for strength, _ in fits.values()))
        for commit, (strength, reason) in fits.items():
            self._odds[commit][family] += weight * strength / total
            self._reasons[commit][reason] += weight * strength / total

    def scale(self, commit: str, factor: float, reason: str) -> None:
        """Strengthen or weaken what already points to a commit."""
        if commit in self._odds:
            self._factors[commit] *= factor
            self._reasons[commit][reason] = max(self._reasons[commit].values()) / 2

    def favour_earlier(self) -> None:
        """Weaken each commit by the support for those before it: of two that would fix a failure, the first does."""
        total, before = sum(map(self._support, self._commits)), 0.0
        for commit in filter(self._support, self._commits):
            support = self._support(commit)
            self._factors[commit] /= 1 + 4 * before / total
            before += support

    def _support(self, commit: str) -> float:
        if commit not in self._odds:
            return 0.0
        # The square of the summed roots is what makes families that agree count for more than their sum.
        odds = sum(math.sqrt(odds) for odds in self._odds[commit].values()) ** 2
        return float(odds**_SHARPNESS * self._factors[commit])

    def ranking(self) -> Ranking:
        """A probability for every commit, and the best few with their reasons."""
        if not self._commits:
            return Ranking()
        support = [self._support(commit) for commit in self._commits]
        explained = (1 - self._doubt) / (1 + sum(support))
        even = (self._doubt + explained) / len(support)
        prior = tuple(even + explained * share for share in support)
        best = sorted((index for index, share in enumerate(support) if share), key=lambda index: -prior[index])
        return Ranking(suspects=tuple(self._suspect(index, prior[index]) for index in best[:_LISTED]), prior=prior)

    def _suspect(self, index: int, probability: float) -> Suspect:
        reasons = self._reasons[self._commits[index]]
        best = sorted(reasons, key=lambda reason: -reasons[reason])[:_REASONS]
        return Suspect(commit=self._commits[index], probability=probability, reasons=tuple(r[:300] for r in best))
