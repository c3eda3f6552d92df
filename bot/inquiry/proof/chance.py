"""How many steps a proof takes, and in which order, so that chance convicts nobody."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile

from bot.inquiry.evidence.judge import diagnoses_of, judge
from bot.inquiry.hunting.track import Track
from bot.record.bisection import Trial
from bot.record.verdict import Evidence

# In each step the bad side Fails or the good side Passes. The order has no period, and its first four steps already
# rule out a machine that breaks, heals, drifts or alternates. Failures come first, as accidents are rarer than passes.
_ORDER = "FPFFFPPFPPFFP"
# For a cure the sides are exchanged: it is the passes that may be luck.
_CURES_ORDER = "FPFPPFFPFFPPF"
# A test runs several times in each step, and a build only once. A cure has no search behind it.
_SHORTEST, _SHORTEST_FOR_A_BUILD, _SHORTEST_FOR_A_CURE = 4, 5, 5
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
    required: int
    """The steps after these are made only for as long as the repeats stay within the `seconds`."""
    seconds: float = 0

    def is_complete(self, made: Sequence[Sequence[Trial]]) -> bool:
        if not self.required <= len(made) < len(self.steps):
            return len(made) >= len(self.steps)
        repeats = [trial for step in made for trial in step if trial.repeat]
        # One more step would cost about as much as the last.
        return _seconds([*repeats, *made[-1]]) > self.seconds


def order_for(track: Track, good: Evidence, bad: Evidence, *, brief: bool) -> Order:
    case = track.case
    order, shortest = _ORDER, _SHORTEST if bad.repeated else _SHORTEST_FOR_A_BUILD
    if good.subject.tries_a_cure:
        order, shortest = _CURES_ORDER, _SHORTEST_FOR_A_CURE
    if brief or bad.subject.prebuilt or track.target.worse:
        # A release is not built, and each step of a metric already weighs many runs against chance.
        return Order(order[:shortest], shortest)
    if may_be_chance(track, bad):
        accidents = [each for each in case.ledger.incidents if judge(each.failed, track.target).failures]
        order += _AFTER_AN_ACCIDENT * min(len(accidents), _MOST_ACCIDENTS)
        return Order(order, len(order))
    # Only the trials before the proof count, so that later questions do not change it.
    search = list(takewhile(lambda t: not (t.repeat and t.subject in (good.subject, bad.subject)), case.trials))
    builds_to_spare = case.request.limits.builds // 2 - sum(trial.built for trial in search)
    return Order(order[: max(shortest, builds_to_spare)], shortest, _affordable_seconds(search))


def _affordable_seconds(search: Iterable[Trial]) -> float:
    return max(_ALWAYS_AFFORDABLE, _SHARE * _seconds(trial for trial in search if not trial.repeat))


def _seconds(trials: Iterable[Trial]) -> float:
    """What the user's commands took."""
    results = [trial.result for trial in trials if trial.result and not trial.result.reused_from]
    return sum(step.seconds for result in results for step in (result.build, *result.runs) if step)


def may_be_chance(track: Track, bad: Evidence) -> bool:
    """Whether anything in the record is unlike a history in which the bad side breaks for good."""
    case, at = track.case, track.line.position_of(bad.commit.sha) or track.end
    passes_later = any(track.best(later)[1].passes for later in track.visited if later > at)
    if case.ledger.incidents or (passes_later and not case.ledger.flaky):
        return True
    for trial in case.trials:
        for log in diagnoses_of(trial):
            # A log that a user gave is one more sighting of the target, and says that it is meant.
            asked_for = case.request.target and track.target.sighting(log)
            if log.infrastructure or (not asked_for and _FROM_OUTSIDE.search(log.key.error)):
                return True
    return False
