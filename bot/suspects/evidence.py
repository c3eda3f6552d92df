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

_REASONS = 4
_NOTABLE_RISK = 5.0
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
    SETTING = auto()
    OPERATION = auto()


class Scoreboard:
    """Collects the odds and the reasons for each commit."""

    def __init__(self, commits: Sequence[str], doubt: float, risks: Fits | None = None) -> None:
        """`doubt` is the belief that stays spread over all commits, however clear the log: in proportion to `risks`."""
        self._risks = risks or dict.fromkeys(commits, (1.0, ""))
        self._doubt = doubt
        self._commits = commits
        self._odds: dict[str, dict[Family, float]] = defaultdict(lambda: defaultdict(float))
        self._reasons: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        self._factors: dict[str, float] = defaultdict(lambda: 1.0)

    def add(self, family: Family, weight: float, fits: Fits, *, vague: bool = False) -> None:
        """Share a clue's `weight` among the commits that it fits, the riskier ones first.

        A `vague` clue, such as a shared word, is also worth less where it fits only harmless commits.
        """
        shares = {commit: fit * self._risks[commit][0] ** (1 if vague else 0.5) for commit, (fit, _) in fits.items()}
        total, fitting = sum(shares.values()), min(1.0, sum(fit for fit, _ in fits.values()))
        if vague:
            fitting = min(1.0, math.sqrt(total * fitting))
        for commit, share in shares.items():
            odds = weight * fitting * share / total
            self._odds[commit][family] += odds
            self._reasons[commit][fits[commit][1]] += odds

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

    def ranking(self, listed: int = 10, *, fill: bool = False) -> Ranking:
        """A probability for every commit, and the best few with their reasons.

        A commit that no clue fits is listed only if it is very risky, or with `fill`.
        """
        if not self._commits:
            return Ranking()
        support = [self._support(commit) for commit in self._commits]
        risks = [self._risks[commit][0] for commit in self._commits]
        explained = (1 - self._doubt) / (1 + sum(support))
        spread = (self._doubt + explained) / sum(risks)
        prior = tuple(spread * risk + explained * share for risk, share in zip(risks, support, strict=True))
        notable = (index for index, share in enumerate(support) if share or fill or risks[index] >= _NOTABLE_RISK)
        best = sorted(notable, key=lambda index: -prior[index])
        return Ranking(suspects=tuple(self._suspect(index, prior[index]) for index in best[:listed]), prior=prior)

    def _suspect(self, index: int, probability: float) -> Suspect:
        commit = self._commits[index]
        reasons, (_, change) = self._reasons[commit], self._risks[commit]
        best = sorted(reasons, key=lambda reason: -reasons[reason])[:_REASONS]
        if change and len(best) < 2 and not any(reason.startswith(change.partition(";")[0]) for reason in best):
            best.append(change)
        return Suspect(
            commit=commit,
            probability=probability,
            reasons=tuple(reason[:300] for reason in best or ["no clue points to it"]),
        )
