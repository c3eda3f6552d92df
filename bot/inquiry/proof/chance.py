"""How many steps a proof takes, and in which order, so that chance convicts nobody."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile

from bot.inquiry.evidence.judge import judge
from bot.inquiry.hunting.track import Track
from bot.record.bisection import Trial
from bot.record.verdict import Evidence

# In each step the bad side Fails or the good side Passes. The order has no period, and its first four steps already
# rule out a machine that breaks, heals, drifts or alternates. Failures come first, as accidents are rarer than passes.
_ORDER = "FPFFFFPPFPPFP"
# For a cure the sides are exchanged: it is the passes that may be luck.
_CURES_ORDER = "FPFPPFFPFFPPF"
_SHORTEST = 4
# A step of a build is one result, and not several runs, so its proof needs this many steps that are repeats. So does a
# cure's. The search chose the two sides for how its own trials ended, so those say nothing against chance.
_FEWEST_REPEATS = 4
# Where the target itself was seen by accident, each such incident adds these steps, up to a limit.
_AFTER_AN_ACCIDENT, _MOST_ACCIDENTS = "FFF", 3
# With no sign of chance, repeats may take this share of the search's time, or else so many seconds.
_SHARE, _ALWAYS_AFFORDABLE = 0.25, 2.0
# A commit can cause these errors, so they are no fault of the infrastructure. More often an index or the network does.
_FROM_OUTSIDE = re.compile(
    r"find a version|no matching distribution|unable to locate package|failed to (?:fetch|download|connect)"
    r"|connection (?:reset|refused|closed|aborted|timed out)|network is unreachable|(?:service|temporarily) unavailable"
    r"|bad gateway|too many requests|stale file handle|input/output error|text file busy",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Order:
    steps: str
    repeats: int = 0
    """So many of the steps must be repeats, and not the search's own trials."""
    seconds: float = math.inf
    """Beyond the shortest proof, steps are made only for as long as the repeats stay within this time."""

    def is_complete(self, made: Sequence[Sequence[Trial]]) -> bool:
        repeated = [step for step in made if any(trial.repeat for trial in step)]
        if len(made) >= len(self.steps):
            return True
        if len(made) < _SHORTEST or len(repeated) < self.repeats:
            return False
        # One more step would cost about as much as the last.
        return _seconds([*(trial for step in repeated for trial in step if trial.repeat), *made[-1]]) > self.seconds


def order_for(track: Track, good: Evidence, bad: Evidence, *, brief: bool) -> Order:
    case, is_cure = track.case, good.subject.tries_a_cure
    steps = _CURES_ORDER if is_cure else _ORDER
    if track.target.worse:  # Each step of a metric already weighs many runs against chance.
        return Order(steps[: _SHORTEST + is_cure])
    if bad.subject.prebuilt:  # Its search takes one pass for enough, and that may have been luck.
        switched = (case.seen(subject, track.target) for subject in case.by_subject if subject.variables)
        was_lucky = track.target.steady and is_cure and any(seen.passes and seen.failures for seen in switched)
        return Order(_CURES_ORDER if was_lucky else _CURES_ORDER[: _SHORTEST + 1])
    if _may_be_chance(track, bad):
        accidents = [each for each in case.ledger.incidents if judge(each.failed, track.target).failures]
        return Order(steps + _AFTER_AN_ACCIDENT * min(len(accidents), _MOST_ACCIDENTS))
    if not is_cure and all(result.remembered for result in case.results_of(bad.subject)):
        return Order(steps[:_SHORTEST])  # The next steps change no file, so Bazel's server would only recall them.
    # Only the trials before the proof count, so that later questions do not change it.
    before = list(takewhile(lambda t: not (t.repeat and t.subject in (good.subject, bad.subject)), case.trials))
    repeats = _FEWEST_REPEATS if is_cure or not bad.repeated else 0
    builds_to_spare = 0 if brief else case.request.limits.builds // 2 - sum(trial.built for trial in before)
    seconds = max(_ALWAYS_AFFORDABLE, _SHARE * _seconds(trial for trial in before if not trial.repeat))
    # The search's own trials may have made the first two steps.
    return Order(steps[: max(_SHORTEST, 2 + repeats, builds_to_spare)], repeats, seconds)


def _seconds(trials: Iterable[Trial]) -> float:
    """What the user's commands took."""
    results = [trial.result for trial in trials if trial.result and not trial.result.reused_from]
    return sum(step.seconds for result in results for step in (result.build, *result.runs) if step)


def _may_be_chance(track: Track, bad: Evidence) -> bool:
    """Whether anything in the record is unlike a history in which the bad side breaks for good."""
    case, at = track.case, track.line.position_of(bad.commit.sha) or track.end
    passes_later = any(track.best(later)[1].passes for later in track.visited if later > at)
    if case.ledger.incidents or (passes_later and not case.ledger.flaky):
        return True
    for trial in case.trials:
        for log in trial.diagnoses:
            # A log that a user gave is one more sighting of the target, and says that it is meant.
            asked_for = case.request.target and track.target.sighting(log)
            if log.infrastructure or (not asked_for and _FROM_OUTSIDE.search(log.key.error)):
                return True
    return False
