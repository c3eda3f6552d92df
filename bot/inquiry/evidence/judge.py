"""What a worker's facts mean for one target."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from bot.record.bisection import StepName, Trial
from bot.search import Outcome
from bot.specs.scopes import ANALYSIS, scope_for
from workers.diagnosis import Diagnosis, Failure, moved, passed, shows
from workers.diagnosis.contrast import Passing, Pattern, contrasted, fits, patterns_of, prints
from workers.diagnosis.signature import NO_MESSAGE
from workers.trial import SKIP_EXIT_CODE, StepResult, TrialScope, reaches_test

_BUILD_KINDS = ("analysis", "compile", "link", "patch", "fetch")
# One hang, or one unrelated test failure, may be chance. Two mean that the commit cannot be judged.
_CHANCES = 2
# A commit whose result cannot be had again in so many trials in a row is not to be relied on.
_FRUITLESS_REPEATS = 3


@dataclass(frozen=True)
class Target:
    failures: tuple[Failure, ...] = ()
    """Empty while the target is unknown."""
    has_test: bool = False
    step: StepName | None = None
    """Where it was seen, once it has been. Never guessed from the kind of error."""
    if_moved: Outcome | None = None
    """In the search for a fix: what it counts as when the same error shows in another place."""
    scope: TrialScope | None = None
    """How much of the build a trial needs in order to show it; None for all."""
    in_analysis: bool = False
    """It shows in Bazel's analysis, so a commit whose analysis passes is free of it, whatever fails later."""
    steady: bool = False
    """The test has never been seen to flake, so one run is enough for the search. The proof still repeats."""
    worse: int = 0
    """Where a metric is compared and no failure is sought: 1 if higher is worse, -1 if lower is."""
    reworded: bool = False
    """It is sought across releases, between which an error may come to be raised in another file or in other words."""
    passing: Passing | None = None
    patterns: tuple[Pattern, ...] = ()
    """What passing runs print, and the lines by which the key failure differs from that. Set by `contrasted_in`."""

    @property
    def judged_by_test(self) -> bool:
        """Unless the build itself was seen to show the target, a build that passes says nothing yet."""
        return self.has_test and self.step != "build"

    @property
    def repeatable(self) -> bool:
        """Only steers how often tests are run, so here the kind of error may be a hint."""
        if self.steady:
            return False
        likely_build = bool(self.failures) and self.failures[0].kind in _BUILD_KINDS
        return self.has_test and (self.step == "test" or (self.step is None and not likely_build))

    def located_in(self, trials: Iterable[Trial]) -> "Target":
        """With the step at which the first of `trials` to show it did so."""
        for trial in trials:
            for name, step in trial.steps:
                if self.sighting(step.diagnosis):
                    return replace(self, step=name, in_analysis=bool(trial.result and trial.result.analysed is False))
        return replace(self, step=None)

    def narrowed(self, trials: Iterable[Trial]) -> "Target":
        """With the least scope that can show it. What was seen of it overrules what its kind suggests."""
        if not self.failures:
            return self
        # A cut log may lack the name of the failed target, and the first trial that shows the failure then has it.
        seen = filter(None, (self.sighting(found) for trial in trials for found in trial.diagnoses))
        scope = ANALYSIS if self.in_analysis else scope_for(self.failures) or scope_for([next(seen, self.failures[0])])
        if scope is None:
            return self
        shows_in = {"analysis": None, "test": "test"}.get(scope.step, "build")
        if not self.in_analysis and self.step not in (None, shows_in):
            return self
        return replace(self, scope=scope, in_analysis=scope == ANALYSIS, has_test=self.has_test or scope.step == "test")

    def contrasted_in(self, trials: Sequence[Trial]) -> "Target":
        """As `trials` tell it from other failures. Only a failure that came from one of them can be so told."""
        steps = [(trial, name, step) for trial in trials for name, step in trial.steps]
        showing = ((t.subject, name) for t, name, s in steps if s.diagnosis and s.diagnosis.key == self.failures[0])
        if (source := next(showing, None)) is None:
            return self
        passes = [step for _, name, step in steps if name == source[1] and not step.exit_code]
        passing = frozenset(mark for step in passes for mark in step.printed)
        own = contrasted(Diagnosis(failures=self.failures), passing)
        again = (step.diagnosis for trial, name, step in steps if (trial.subject, name) == source and step.diagnosis)
        patterns = patterns_of(own.key, (contrasted(diagnosis, passing).key for diagnosis in again))
        # Until a run has passed, a line that two failures do not share may be one that any run prints.
        return replace(self, failures=own.failures, passing=passing, patterns=patterns) if passes else self

    def sighting(self, diagnosis: Diagnosis | None) -> Failure | None:
        """The target as a log shows it. With several errors, any one counts, in any order."""
        if diagnosis is None or not self.failures or passed(diagnosis, self.failures[0]):
            return None
        if self.passing is not None:
            diagnosis = contrasted(diagnosis, self.passing)
        key, wanted = diagnosis.key, self.failures[0]
        if wanted.weak and self.passing is None and prints(key, wanted.message):
            return key
        if self.passing is not None and (wanted.weak and key.weak) and (self.patterns or key.context):
            same_end = shows(key, wanted) or {key.kind, wanted.kind} <= {"unknown", "perf"}
            return key if same_end and fits(key, self.patterns) else None
        if self.patterns and key.context and shows(key, wanted) and not fits(key, self.patterns):
            return None  # The same exception passes on another error.
        return next((seen for each in self.failures for seen in diagnosis.failures if self._matches(seen, each)), None)

    def _matches(self, seen: Failure, wanted: Failure) -> bool:
        if self.if_moved and moved(seen, wanted):
            return self.if_moved is Outcome.FAIL
        return shows(seen, wanted) or (self.reworded and _reworded(seen, wanted))

    def outcome(self, step: StepResult) -> Outcome | None:
        """None if the step failed another way."""
        if step.exit_code == SKIP_EXIT_CODE or step.untested:
            return Outcome.SKIP
        if step.exit_code == 0:
            return Outcome.PASS
        if self.sighting(step.diagnosis):
            return Outcome.FAIL
        if step.diagnosis and self.failures:
            elsewhere = any(moved(seen, self.failures[0]) for seen in step.diagnosis.failures)
            if passed(step.diagnosis, self.failures[0]) or (elsewhere and self.if_moved is Outcome.PASS):
                return Outcome.PASS
        return None


def _reworded(seen: Failure, wanted: Failure) -> bool:
    """The same words from another file, or the same exception about the same names from the same line of the user's."""
    if seen.test != wanted.test or seen.message in ("", NO_MESSAGE):
        return False
    if seen.message == wanted.message:
        return True
    ours, theirs = ([file for file in each.files if "site-packages/" not in file] for each in (seen, wanted))
    same_exception = seen.message.partition(":")[0] == wanted.message.partition(":")[0]
    same_names = set(re.findall(r"\w+", " ".join(wanted.symbols))) <= set(re.findall(r"\w+", seen.error))
    return bool(ours and wanted.symbols) and ours == theirs and same_exception and same_names


def among(failure: Failure, known: Iterable[Failure]) -> bool:
    return any(shows(failure, other) for other in known)


@dataclass(frozen=True)
class Seen:
    """All that the trials of one subject say."""

    passes: int = 0
    failures: int = 0
    unusable: bool = False
    trial: Trial | None = None
    """The one that shows it best."""
    failure: Failure | None = None
    """The target as it showed, or else the other failure."""

    @property
    def conclusive(self) -> bool:
        return bool(self.passes or self.failures)


_Finding = tuple[Outcome | None, Diagnosis | None, int]


def _findings(trial: Trial, target: Target) -> Iterator[_Finding]:
    """Each step's outcome and log, and how much doubt it casts on whether the commit can be judged at all."""
    if (result := trial.result) is None:
        return
    if result.rejected:
        yield Outcome.SKIP, result.rejected, _CHANCES
    if target.in_analysis and result.analysed and not any(map(target.sighting, trial.diagnoses)):
        yield Outcome.PASS, None, 0
    elif result.analysed is False or target.scope in (trial.scope, trial.scope_run):
        yield from _step_findings(trial, target)
    elif trial.scope_run is None:
        # A full pass holds for any part. A full failure does not prove that the part can show it.
        yield from (found for found in _step_findings(trial, target) if found[0] is Outcome.PASS)


def _step_findings(trial: Trial, target: Target) -> Iterator[_Finding]:
    if trial.trouble("limit"):
        yield Outcome.SKIP, None, 1
    deciding = "test" if target.judged_by_test and reaches_test(trial.scope_run) else "build"
    for name, step in trial.steps:
        if name == deciding or (name == "build" and step.exit_code):
            outcome = target.outcome(step)
            if outcome is not Outcome.SKIP and name == "build" and target.step == "test":
                # The test never ran, however much the build's last words resemble its failure.
                outcome = None
            doubt = 1 if outcome is None and name == "test" and not trial.subject.is_forced else _CHANCES
            yield outcome, None if outcome is Outcome.SKIP else step.diagnosis, doubt


def judge(trials: Sequence[Trial], target: Target) -> Seen:
    counts: Counter[Outcome | None] = Counter()
    first: dict[Outcome | None, tuple[Trial, Diagnosis | None]] = {}
    doubts = fruitless = 0
    for trial in trials:
        findings = list(_findings(trial, target))
        if findings:
            fruitless = 0 if any(found[0] in (Outcome.PASS, Outcome.FAIL) for found in findings) else fruitless + 1
        for outcome, diagnosis, doubt in findings:
            counts[outcome] += 1
            doubts += doubt
            first.setdefault(outcome, (trial, diagnosis))
    if fruitless >= _FRUITLESS_REPEATS:
        for outcome in (Outcome.PASS, Outcome.FAIL):
            first.pop(outcome, None)
            counts[outcome] = 0
    telling = (first[outcome] for outcome in (Outcome.FAIL, Outcome.PASS, None, Outcome.SKIP) if outcome in first)
    shown, diagnosis = next(telling, (None, None))
    passes, failures = counts[Outcome.PASS], counts[Outcome.FAIL]
    failure = (target.sighting(diagnosis) or diagnosis.key) if diagnosis else None
    return Seen(passes, failures, not (passes or failures) and doubts >= _CHANCES, shown, failure)
