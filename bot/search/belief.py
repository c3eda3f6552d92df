"""The posterior over where the target starts.

Hypothesis `h` says that the positions from `h` on are bad. So 0 is "fails everywhere", 1 to `size` are boundaries,
and `size + 1` is "fails nowhere".
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bot.search import rates
from bot.search.model import Question
from bot.search.tally import Floats, Ints, Tally, first, last

# The prior of "fails everywhere" and of "fails nowhere", each; a test adds that of being flaky everywhere.
_NULL_WEIGHT = 0.06
_FLAKY_WEIGHT = 0.12
# The share of the prior that stays spread evenly, whatever the ranking says.
_DISTRUST_OF_PRIOR = 0.05


@dataclass(frozen=True)
class Likelihoods:
    """What the runs say. Hypotheses with no run between them are alike, and share a group."""

    group: Ints
    likelihood: Floats
    good_rates: Floats
    """For each group, the posterior over `RATES` on the good side."""
    bad_rates: Floats


@dataclass(frozen=True)
class Belief:
    mass: Floats
    evidence: Likelihoods

    @property
    def bad(self) -> Floats:
        """The probability that each position is on the bad side."""
        return np.cumsum(self.mass)[:-1]

    def rates_at(self, position: int, start: int = 0, stop: int | None = None) -> Floats:
        """The joint probability of each rate at `position` and of a hypothesis from `start` up to `stop`."""
        stop = len(self.mass) if stop is None else stop
        bad = self._by_group(start, min(stop, position + 1)) @ self.evidence.bad_rates
        good = self._by_group(max(start, position + 1), stop) @ self.evidence.good_rates
        return np.asarray(bad + good)

    def _by_group(self, start: int, stop: int) -> Floats:
        groups = self.evidence.group[start:stop]
        return np.bincount(groups, self.mass[start:stop], len(self.evidence.likelihood)).astype(float)


def beliefs(question: Question, tally: Tally) -> tuple[Belief, Belief]:
    """The belief that steers, which uses the question's prior, and the one that judges, which does not."""
    evidence = _test_evidence(tally) if question.repeatable else _certain_evidence(tally)
    return _posterior(question, question.prior, evidence), _posterior(question, None, evidence)


def boundary_prior(size: int, prior: Sequence[float] | None) -> Floats:
    """The prior over positions 1 to `size`, with some weight left for each in case that it misleads."""
    flat = np.full(size, 1 / max(size, 1))
    given = flat if prior is None else np.asarray(prior, dtype=float)
    if not given.sum() > 0:
        return flat
    return np.asarray((1 - _DISTRUST_OF_PRIOR) * given / given.sum() + _DISTRUST_OF_PRIOR * flat)


def _posterior(question: Question, prior: Sequence[float] | None, evidence: Likelihoods) -> Belief:
    everywhere = _NULL_WEIGHT + _FLAKY_WEIGHT * question.repeatable
    boundaries = (1 - everywhere - _NULL_WEIGHT) * boundary_prior(question.size, prior)
    mass = np.concatenate([[everywhere], boundaries, [_NULL_WEIGHT]]) * evidence.likelihood[evidence.group]
    return Belief(mass / mass.sum(), evidence)


def _certain_evidence(tally: Tally) -> Likelihoods:
    possible = np.zeros(tally.size + 2, dtype=np.int64)
    possible[last(tally.passes > 0, -1) + 1 : first(tally.fails > 0, tally.size + 1) + 1] = 1
    never, always = np.eye(len(rates.RATES))[[0, -1]]
    return Likelihoods(possible, np.array([0.0, 1.0]), np.array([never, never]), np.array([always, always]))


def _test_evidence(tally: Tally) -> Likelihoods:
    tried = np.flatnonzero(tally.runs)
    group = 1 + np.searchsorted(tried, np.arange(tally.size + 2))
    group[0], group[-1] = 0, len(tried) + 2
    split = _log_likelihood_by_split(tally.passes[tried], tally.fails[tried])
    with np.errstate(divide="ignore"):
        joint = np.concatenate(
            [
                split[:1] + np.log(rates.FAILING_EVERYWHERE),
                split + np.log(rates.AROUND_A_BOUNDARY),
                split[-1:] + np.log(rates.FAILING_NOWHERE),
            ]
        )
    peak = joint.max(axis=(1, 2))
    joint = np.exp(joint - peak[:, None, None])
    total = joint.sum(axis=(1, 2))
    # A group before position 0's run or after the last position's holds no hypothesis, and must not set the scale.
    likelihood = total * np.exp(np.minimum(peak - peak[group].max(), 0))
    return Likelihoods(group, likelihood, joint.sum(axis=2) / total[:, None], joint.sum(axis=1) / total[:, None])


def _log_likelihood_by_split(passes: Ints, fails: Ints) -> Floats:
    """Indexed by how many of the tried positions are good, by the good side's rate and by the bad side's."""
    at_rate = np.outer(fails, rates.LOG_FAIL) + np.outer(passes, rates.LOG_PASS)
    before = np.concatenate([np.zeros((1, len(rates.RATES))), np.cumsum(at_rate, axis=0)])
    after = before[-1] - before
    return np.asarray(before[:, :, None] + after[:, None, :])
