"""Steady a test that holds a measurement to a limit, where the bad side lies so near the limit that it often passes.

Telling two failure rates apart takes dozens of runs of each subject, and the number that the test prints takes two or
three. So the passes of a subject whose number is like the bad side's count as failures. All is decided anew after
each trial, and undone if a run disagrees.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, median

from bot.record.bisection import Bisection
from bot.record.history import Subject
from bot.record.request import Request
from bot.specs.recipes import recipe_for
from workers.config.grouping import grouped
from workers.diagnosis import Diagnosis
from workers.run.measurements import numbers_in
from workers.trial import SKIP_EXIT_CODE, StepResult

# Both are natural logarithms of ratios: how near the closest pass and failure must be, and how far apart the two sides.
_CLOSE, _APART = 0.3, 0.25
# Levels that differ by so many standard deviations are not the same.
_DEVIATIONS = 3


@dataclass(frozen=True)
class _Reading:
    subject: Subject
    level: float
    """The logarithm of the number, since noise grows with size. Its sign is turned where less is worse."""
    failure: Diagnosis | None


@dataclass(frozen=True)
class _Sides:
    label: str
    limit: float
    good: float
    bad: float
    """The usual number on each side."""
    like_bad: frozenset[Subject]
    failure: Diagnosis | None
    """How the test fails beyond its limit."""


def judge_near_misses(bisection: Bisection) -> None:
    sides = _find_sides(bisection)
    for trial in bisection.trials:
        is_like_bad = sides and trial.subject in sides.like_bad
        if trial.result and (is_like_bad or any(run.near_miss for run in trial.runs)):
            runs = [_as_it_ended(run) for run in trial.runs]
            if sides and is_like_bad:
                runs = [_as_failure(run, sides) for run in runs]
            trial.result = trial.result.but(runs=tuple(runs))


def notes_on_near_misses(bisection: Bisection) -> list[str]:
    if not (bisection.near_misses and (sides := _find_sides(bisection))):
        return []
    number = f"the number after {sides.label!r}" if sides.label else "the number that it prints"
    return [
        f"The test fails when {number} is {'above' if sides.bad > sides.good else 'below'} {sides.limit:g}. That is "
        f"about {sides.good:.3g} on the good side and {sides.bad:.3g} on the bad side, which therefore also passes now "
        f"and then. Such passes counted as failures ({bisection.near_misses} in all). A limit of "
        f"{math.sqrt(sides.good * sides.bad):.3g} would make the test steadier."
    ]


def _as_it_ended(run: StepResult) -> StepResult:
    return run.but(exit_code=0, diagnosis=None, near_miss=False) if run.near_miss else run


def _as_failure(run: StepResult, sides: _Sides) -> StepResult:
    if run.exit_code or run.untested or sides.label not in dict(run.measurements):
        return run
    return run.but(exit_code=1, diagnosis=sides.failure, near_miss=True)


def _find_sides(bisection: Bisection) -> _Sides | None:
    for label, sign, readings in _series(bisection):
        if (limit := _limit(readings, sign, bisection.request)) and (split := _split(readings)):
            good, bad, like_bad = split
            failure = next(each.failure for each in readings if each.failure)
            return _Sides(label, limit, math.exp(sign * good), math.exp(sign * bad), like_bad, failure)
    return None


def _series(bisection: Bisection) -> Iterator[tuple[str, int, list[_Reading]]]:
    """Each number that the test prints, read both ways."""
    rows = []
    for trial in bisection.trials:
        for run in map(_as_it_ended, trial.runs):
            if not (trial.distrusted or run.untested or run.exit_code == SKIP_EXIT_CODE):
                rows += [(label, trial.subject, value, run.diagnosis) for label, value in run.measurements]
    for label, alike in grouped(rows, lambda row: row[0]).items():
        for sign in (1, -1) if all(value > 0 for _, _, value, _ in alike) else ():
            yield label, sign, [_Reading(subject, sign * math.log(value), how) for _, subject, value, how in alike]


def _limit(readings: Sequence[_Reading], sign: int, request: Request) -> float | None:
    """A number in the test's own text that narrowly parts all passes from all failures, while a subject does both."""
    passed = [each for each in readings if not each.failure]
    failed = [each for each in readings if each.failure]
    if {each.subject for each in passed}.isdisjoint(each.subject for each in failed):
        return None
    low, high = max(each.level for each in passed), min(each.level for each in failed)
    if not 0 < high - low <= _CLOSE:
        return None
    texts = [recipe_for(request, request.environment).test or ""]
    texts += (file.content.decode(errors="replace") for file in request.files)
    written = (number for text in texts for _, number in numbers_in(text) if number)
    return next((number for number in written if low <= sign * math.log(number) <= high), None)


def _split(readings: Sequence[_Reading]) -> tuple[float, float, frozenset[Subject]] | None:
    """The good level, the bad one, and the subjects that are like the bad. None unless there are two clear sides."""
    by_subject = grouped(readings, lambda each: each.subject)
    levels = {subject: [each.level for each in own] for subject, own in by_subject.items()}
    failing = {each.subject for each in readings if each.failure}
    plain = {subject: own for subject, own in levels.items() if not subject.is_switched}
    if not failing & plain.keys():
        return None
    bad = median(level for subject in failing & plain.keys() for level in plain[subject])
    clear = [level for own in plain.values() if fmean(own) < bad - _APART for level in own]
    noise = _DEVIATIONS * _deviation(plain)
    if not clear or bad - (good := median(clear)) < noise:
        return None
    like_bad = set(failing)
    for subject, own in levels.items():
        # A single run gets the benefit of the doubt, since a proof repeats what passed and not all that failed.
        share = 0.75 if len(own) == 1 else 0.5
        if fmean(own) > good + share * (bad - good):
            like_bad.add(subject)
    # One that lies between the sides, beyond all noise, may never fail. Only many runs can tell.
    if any(fmean(plain[subject]) < bad - noise for subject in like_bad & plain.keys()):
        return None
    return good, bad, frozenset(like_bad)


def _deviation(levels: Mapping[Subject, Sequence[float]]) -> float:
    """The standard deviation between runs of one subject."""
    squares = sum((level - fmean(own)) ** 2 for own in levels.values() for level in own)
    return math.sqrt(squares / max(1, sum(len(own) - 1 for own in levels.values())))
