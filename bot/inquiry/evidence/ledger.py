"""Whether each trial counts, with one reason if it does not.

A failure can come from the machine or from chance, and a pass cannot. So where a subject both failed and passed, the
failure is in doubt. So are the like failures that the same machine gave in a row with it.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from itertools import groupby, takewhile
from typing import Literal

from bot.inquiry.evidence.judge import among
from bot.inquiry.evidence.machines import Machine, MeasuringNodes, machine_of
from bot.record.bisection import Bisection, StepName, Trial
from bot.record.history import Subject
from bot.specs.scopes import ANALYSIS
from workers.diagnosis import Failure
from workers.trial import SKIP_EXIT_CODE, TrialScope

# A flaky test's failures are doubted only if they would fall on one machine and one time this rarely by chance.
_CHANCE = 1e-3
# A test's failures were a fluke once it has passed so many runs since, and this many times the runs that one took.
_RUNS_AFTER_A_FLUKE = 60
_GAPS_AFTER_A_FLUKE = 8

Work = tuple[Subject, TrialScope | None]
Stage = Literal["analysis", "build", "test"]
_STEP_OF: dict[Stage, StepName] = {"analysis": "build", "build": "build", "test": "test"}


class Reason(Enum):
    """Why a trial does not count."""

    RETRIED = "it began before a retry"
    EDITED = "it ran before an interruption, after which a trial came out differently"
    CONTRADICTED = "it failed where the same subject was seen to pass"
    ASTRAY = "it measured on other nodes than the rest"
    DRIFTED = "it measured before the machine's speed was seen to change"


@dataclass(frozen=True)
class _Visit:
    """How one step ended in one trial, whatever the target."""

    trial: Trial
    work: Work
    passes: int
    failures: tuple[Failure, ...]
    machine: Machine | None
    """None for a stored result, which says nothing about the slot that looked it up."""


@dataclass(frozen=True)
class Incident:
    """Failures that a pass of the same subject contradicts."""

    stage: Stage
    failure: Failure
    failed: tuple[Trial, ...]
    passed: Trial
    lasts: bool = False
    """The machine has passed nothing since."""

    @property
    def step(self) -> StepName:
        return _STEP_OF[self.stage]

    @property
    def machine(self) -> Machine:
        return machine_of(self.failed[-1], self.step)

    @property
    def description(self) -> str:
        numbers = ", ".join(trial.number for trial in self.failed)
        trials = f"trials {numbers}, which were" if len(self.failed) > 1 else f"trial {numbers}, which was"
        lasting = " It has passed nothing since, so look at that machine." if self.lasts else ""
        commit = self.passed.subject.name
        return (
            f"{self.machine.name} was odd: {commit} failed there, but passed in trial {self.passed.number}. "
            f"It gave that failure in {trials} not believed.{lasting}"
        )


@dataclass(frozen=True)
class Ledger:
    reasons: dict[str, Reason]
    """By id, for each trial that does not count."""
    incidents: list[Incident]
    flaky: bool
    """One build was seen both to pass and to fail its test."""
    measuring: MeasuringNodes

    def doubts(self, trial: Trial) -> bool:
        """Whether another trial's result speaks against this one's."""
        return self.reasons.get(trial.id) in (Reason.EDITED, Reason.CONTRADICTED)

    @property
    def odd(self) -> dict[Machine, Incident]:
        """The machines that must pass something before their failures count again."""
        return {incident.machine: incident for incident in self.incidents if incident.lasts}


def weigh(bisection: Bisection) -> Ledger:
    """Go through the reasons in turn. Each looks only at the trials that the earlier ones left."""
    reasons: dict[str, Reason] = {}
    trials = [trial for trial in bisection.trials if not trial.distrusted]

    def set_aside(some: Iterable[Trial], reason: Reason) -> None:
        for trial in some:
            reasons.setdefault(trial.id, reason)

    def counting() -> list[Trial]:
        # A cure that helps only now and then says nothing against the test or the machine.
        return [trial for trial in trials if trial.id not in reasons and not trial.subject.tries_a_cure]

    set_aside((trial for trial in bisection.trials if trial.distrusted), Reason.RETRIED)
    flaky = _is_flaky(_visits(counting(), "test"))
    if _changed(trials[: bisection.resumed_after], trials[bisection.resumed_after :], flaky):
        set_aside(trials[: bisection.resumed_after], Reason.EDITED)
    measuring = MeasuringNodes.of([trial for trial in trials if trial.id not in reasons])

    incidents = [each for stage in _STEP_OF for each in _contradicted(_visits(counting(), stage), stage, flaky)]
    set_aside((trial for incident in incidents for trial in incident.failed), Reason.CONTRADICTED)
    for fluke in list(_flukes(_visits(counting(), "test"))):
        incidents.append(fluke)
        set_aside(fluke.failed, Reason.CONTRADICTED)

    set_aside((trial for trial in trials if trial.id in measuring.astray), Reason.ASTRAY)
    if bisection.drifts:
        before = bisection.trials[: bisection.drifts[-1].trials]
        set_aside((trial for trial in before if trial.values), Reason.DRIFTED)
    return Ledger(reasons, incidents, flaky, measuring)


def _visits(trials: Sequence[Trial], stage: Stage) -> list[_Visit]:
    """Bazel's analysis is a stage apart, since trials of every scope share it."""
    visits = []
    for trial in trials:
        if (result := trial.result) is None:
            continue
        build: Stage = "analysis" if result.analysed is False else "build"
        ended = [end for name, end in trial.steps if stage == (build if name == "build" else name)]
        passed_analysis = stage == "analysis" and bool(result.analysed)
        passes = passed_analysis + sum(not (end.exit_code or end.untested) for end in ended)
        failures = tuple(end.diagnosis.key for end in ended if end.diagnosis and end.exit_code != SKIP_EXIT_CODE)
        if passes or failures:
            work = trial.subject, ANALYSIS if stage == "analysis" else trial.scope_run
            machine = None if result.reused_from else machine_of(trial, _STEP_OF[stage])
            visits.append(_Visit(trial, work, passes, failures, machine))
    return visits


def _is_flaky(visits: Sequence[_Visit]) -> bool:
    """Releases are often run only once. One such pass against the failures is too little to accuse a machine."""
    failed = {visit.work for visit in visits if visit.failures}
    against = [visit for visit in visits if visit.passes and visit.work in failed]
    is_one_run = sum(visit.passes for visit in against) == 1
    return any(visit.failures or (is_one_run and visit.trial.subject.prebuilt) for visit in against)


def _contradicted(visits: Sequence[_Visit], stage: Stage, flaky: bool) -> Iterator[Incident]:
    """For each machine's unbroken streak of failures, an incident for each of its errors that a pass contradicts."""
    passed = {visit.work: visit.trial for visit in visits if visit.passes and not visit.failures}
    for machine in dict.fromkeys(visit.machine for visit in visits):
        own = [visit for visit in visits if visit.machine == machine]
        for streak in _failure_streaks(own):
            contradicted = {each.failures[0].signature: each.failures[0] for each in streak if each.work in passed}
            for failure in contradicted.values():
                alike = [visit for visit in streak if among(failure, visit.failures)]
                if not (flaky and stage == "test") or _chance(alike, visits) <= _CHANCE:
                    witness = next(passed[visit.work] for visit in alike if visit.work in passed)
                    lasts = machine is not None and streak[-1] is own[-1]
                    yield Incident(stage, failure, tuple(visit.trial for visit in alike), witness, lasts)


def _failure_streaks(visits: Sequence[_Visit]) -> list[list[_Visit]]:
    """The visits of one machine that failed in a row. Stored results have no machine, so each stands alone."""
    if visits[0].machine is None:
        return [[visit] for visit in visits if not visit.passes]
    return [list(group) for passed, group in groupby(visits, key=lambda visit: visit.passes > 0) if not passed]


def _chance(streak: Sequence[_Visit], visits: Sequence[_Visit]) -> float:
    """That the streak's runs would all be failures, were each subject's failures spread over its runs at random."""
    chance = 1.0
    for work in {visit.work for visit in streak}:
        drawn = sum(len(visit.failures) for visit in streak if visit.work == work)
        failures = sum(len(visit.failures) for visit in visits if visit.work == work)
        passes = sum(visit.passes for visit in visits if visit.work == work)
        chance *= math.comb(failures, drawn) / math.comb(failures + passes, drawn)
    return chance


def _flukes(visits: Sequence[_Visit]) -> Iterator[Incident]:
    """Subjects whose test stopped failing, while nothing else failed either."""
    last_failures = {visit.work: index for index, visit in enumerate(visits) if visit.failures}
    for work, index in last_failures.items():
        before = [visit for visit in visits[: index + 1] if visit.work == work]
        since = [v for v in takewhile(lambda visit: not visit.failures, visits[index + 1 :]) if v.work == work]
        failures = sum(len(visit.failures) for visit in before)
        gap = 1 + sum(visit.passes for visit in before) / failures
        if sum(visit.passes for visit in since) >= max(_RUNS_AFTER_A_FLUKE, _GAPS_AFTER_A_FLUKE * gap):
            failed = tuple(visit.trial for visit in before if visit.failures)
            yield Incident("test", before[-1].failures[0], failed, since[-1].trial)


def _changed(before: Sequence[Trial], after: Sequence[Trial], flaky: bool) -> bool:
    """Whether a step that was made again after the interruption ended otherwise. A flaky test's runs cannot tell."""

    def endings(trial: Trial, step: StepName) -> set[str | bool]:
        ended = (end for name, end in trial.steps if name == step)
        return {end.diagnosis.key.signature if end.diagnosis else bool(end.untested) for end in ended}

    pairs = ((old, new) for old in before for new in after if (old.subject, old.scope) == (new.subject, new.scope))
    steps: tuple[StepName, ...] = ("build",) if flaky else ("build", "test")
    both = ((endings(old, step), endings(new, step)) for old, new in pairs for step in steps)
    return any(then and now and not then & now for then, now in both)
