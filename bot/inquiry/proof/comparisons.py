"""When the trials of one side are enough for a step of a proof: by passes and failures, or by a metric."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from bot.inquiry.dispatch.ask import REPEAT_RUNS
from bot.inquiry.evidence.judge import judge
from bot.inquiry.hunting.track import Track
from bot.inquiry.signals import Drifted, Halted
from bot.record.bisection import Trial
from bot.record.verdict import Evidence
from bot.search.comparison import compare
from bot.search.metric import BATCH

# A step of a flaky test's proof is made when its runs are this many times likelier on its own side than on the other.
_ODDS = 20
_LONGEST_BATCH = 32
# The search has found a step in a metric at a far stricter level, so this only has to tell it from no step at all.
_SIGNIFICANT = 0.05
# The share of the size first measured that must still be there.
_LEAST_SHARE = 1 / 3
_MOST_DRIFTS = 2


@dataclass(frozen=True)
class Comparison:
    """By passes and failures."""

    track: Track
    good: Evidence
    bad: Evidence

    def is_made(self, step: str, trials: Sequence[Trial]) -> bool:
        return self._weight_so_far(step, trials) > self._needed

    def runs_for(self, step: str, trials: Sequence[Trial]) -> int:
        """About as many runs as should make the step."""
        if self.track.target.steady:
            return 1
        rate = _rate(self.bad if step == "F" else self.good)
        each = max(self._weight(step, 1 - rate, rate), self._needed / _LONGEST_BATCH, 1e-9)
        runs = math.ceil((self._needed - self._weight_so_far(step, trials)) / each)
        return min(max(runs, REPEAT_RUNS), _LONGEST_BATCH)

    def confirm(self, steps: str, made: Sequence[Sequence[Trial]], machine: str) -> None:
        """Each step was made only by the right outcome, so nothing is left to check."""

    @property
    def _needed(self) -> float:
        """Unless the test flakes, one result is enough."""
        return math.log(_ODDS) if self.bad.repeated and self.track.case.ledger.flaky else 0

    def _weight_so_far(self, step: str, trials: Sequence[Trial]) -> float:
        seen = judge(trials, self.track.target)
        return self._weight(step, seen.passes, seen.failures)

    def _weight(self, step: str, passes: float, failures: float) -> float:
        """The log odds that runs come from the side that `step` is about."""
        good, bad = _rate(self.good), _rate(self.bad)
        for_bad = failures * math.log(bad / good) + passes * math.log((1 - bad) / (1 - good))
        return for_bad if step == "F" else -for_bad


def _rate(side: Evidence) -> float:
    return (side.failures + 0.5) / (side.passes + side.failures + 1)


class Slower(Comparison):
    """By a metric."""

    def is_made(self, step: str, trials: Sequence[Trial]) -> bool:
        return self.runs_for(step, trials) <= 0

    def runs_for(self, step: str, trials: Sequence[Trial]) -> int:
        """As many as the search needed to tell the two sides apart."""
        needed = max(BATCH, min(len(self.good.values), len(self.bad.values)))
        return needed - sum(len(trial.values) for trial in trials)

    def confirm(self, steps: str, made: Sequence[Sequence[Trial]], machine: str) -> None:
        """Each step of the bad side must be worse than the good side's steps. A drift spoils the first or the last."""
        measured = [[value for trial in trials for value in trial.values] for trials in made]
        better = self._signed([value for at, values in enumerate(measured) if steps[at] == "P" for value in values])
        least = _LEAST_SHARE * compare(self._signed(self.good.values), self._signed(self.bad.values)).size
        for step, values in zip(steps, measured, strict=False):
            change = compare(better, self._signed(values))
            if step == "P" or (change.p_value <= _SIGNIFICANT and change.size >= least):
                continue
            if len(self.track.case.bisection.drifts) < _MOST_DRIFTS:
                raise Drifted(machine)
            raise Halted(f"No step held when {machine} measured it again, as its speed drifts; use a quieter machine.")

    def _signed(self, values: Sequence[float]) -> tuple[float, ...]:
        return tuple(sorted(self.track.target.worse * value for value in values))
