"""A bisection's record, as the inquiry looks things up in it."""

from collections.abc import Callable
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from bot.history.ends import resolve_ends
from bot.history.fates import read_fate
from bot.history.lines import VERIFY, rank_line
from bot.history.sources import Sources
from bot.inquiry.evidence.judge import Seen, Target, judge
from bot.inquiry.evidence.ledger import weigh
from bot.inquiry.signals import Halted, NeedsHistory, NewTarget, Unfinished
from bot.record.bisection import Bisection, Trial
from bot.record.history import CONSUMER, XLA, Ends, Fate, Line, Ranking, Subject
from bot.record.releases import RELEASES
from bot.record.verdict import Evidence
from bot.search import Outcome
from bot.specs.recipes import recipe_for
from bot.suspects import RunClues
from workers.config.grouping import grouped
from workers.config.model import Model
from workers.diagnosis import Diagnosis, Failure
from workers.host.slot import SlotStatus
from workers.trial import Need, StepResult, TrialResult

T = TypeVar("T")


@dataclass(frozen=True)
class Offer:
    """The slots that a fleet offers to one bisection."""

    everyone: tuple[SlotStatus, ...] = ()
    free: tuple[SlotStatus, ...] = ()
    """The slots that this bisection may build on now."""
    reruns_only: tuple[SlotStatus, ...] = ()
    """Slots that are another's turn, but can first test again what they hold."""
    place: int | None = None
    pause: str | None = None
    """Why no build may start at all."""


class Case:
    def __init__(self, bisection: Bisection, offer: Callable[[Need], Offer], now: float) -> None:
        self.bisection = bisection
        self.request = bisection.request
        self.history = bisection.history
        self.offer = offer
        self.now = now
        self.trials = [trial for trial in bisection.trials if not trial.distrusted]
        self.ledger = weigh(bisection)
        self.trusted = [trial for trial in self.trials if trial.id not in self.ledger.reasons]
        self.by_subject = grouped(self.trusted, lambda trial: trial.subject)
        self._judged: dict[tuple[Subject, Target], Seen] = {}
        self.full_builds = self.request.settings.full_builds
        self.favourite: str | None = None
        """The commit that a narrower search ended on, which a wider one tries first."""
        self.clues = RunClues(hints=self.request.hints) if self.request.hints else None

    def from_source(self) -> "Case":
        """The same case, in which only source builds are evidence."""
        built = copy(self)
        built.trusted = [trial for trial in self.trusted if not trial.subject.prebuilt]
        built.by_subject = grouped(built.trusted, lambda trial: trial.subject)
        return built

    @property
    def fresh(self) -> list[Trial]:
        """The trusted trials that a proof may rest on: they really ran, and did so since the last interruption."""
        earlier = {trial.id for trial in self.trials[: self.bisection.resumed_after]}
        return [t for t in self.trusted if t.result and not t.result.reused_from and t.id not in earlier]

    def widened(self, favourite: str | None = None) -> "Case":
        """The same case, in which only full builds count."""
        wide = copy(self)
        wide.full_builds, wide.favourite = True, favourite
        return wide

    def target(self, failures: tuple[Failure, ...] | None = None, dependency: str | None = None) -> Target:
        """The bisection's own target, unless other failures are given."""
        failures = self.bisection.sought if failures is None else failures
        recipe = recipe_for(self.request, self.request.environment, dependency)
        if recipe.metric:
            return Target(has_test=True, step="test", worse=1 if recipe.metric.worse == "higher" else -1)
        if_moved = Outcome.FAIL if self.request.mode == "fix" else None
        target = Target(failures, recipe.test is not None, if_moved=if_moved, reworded=bool(self.request.package))
        ends, trials = self.history.ends, [trial for trial in self.trusted if trial.subject.dependency == dependency]
        target = target.contrasted_in(trials) if failures else target
        # The bad end defines the target, so its step is the one that counts.
        defining = (ends.revision or ends.bad) if ends else None
        target = target.located_in(sorted(trials, key=lambda trial: trial.subject.xla != defining))
        return target.narrowed(trials) if recipe.bazel and not self.full_builds else target

    def full_target(self) -> Target:
        """The target for trials that must build everything, in which no part that passes is enough."""
        return replace(self.widened().target(), in_analysis=False)

    def trials_of(self, subject: Subject) -> list[Trial]:
        """Those that count."""
        return self.by_subject.get(subject, [])

    def results_of(self, subject: Subject) -> list[TrialResult]:
        return [trial.result for trial in self.trials_of(subject) if trial.result]

    def runs_of(self, subject: Subject) -> list[StepResult]:
        return [run for trial in self.trials_of(subject) for run in trial.runs]

    def seen(self, subject: Subject, target: Target) -> Seen:
        if (seen := self._judged.get((subject, target))) is None:
            seen = self._judged[subject, target] = judge(self.trials_of(subject), target)
        return seen

    def printed(self, side: Evidence | None) -> list[Failure]:
        trials = self.trials_of(side.subject) if side else []
        return [failure for trial in trials for log in trial.diagnoses for failure in log.failures]

    def narrow_target(self, keep: Callable[[Failure], bool]) -> None:
        """Start again with only some of the target's errors, unless that would leave all of them, or none."""
        if 0 < len(kept := tuple(filter(keep, self.bisection.sought))) < len(self.bisection.sought):
            raise NewTarget(Diagnosis(failures=kept))

    def need(self, name: str, kept: dict[str, T], key: str, read: Callable[[Sources], T]) -> T:
        """A piece of history, which is missing from `kept` until `prepare` has called `read`."""
        if (known := kept.get(key)) is None:
            raise self.lacking(name, lambda sources: kept.setdefault(key, read(sources)))
        return known

    def need_field(self, name: str, holder: Model, field: str, read: Callable[[Sources], T]) -> T:
        """The same, for one that has a field of its own."""
        known: T | None = getattr(holder, field)
        if known is None:
            raise self.lacking(name, lambda sources: setattr(holder, field, read(sources)))
        return known

    def lacking(self, name: str, read_and_keep: Callable[[Sources], object]) -> Unfinished:
        """What to raise for a piece of history: the request to read it, or the reason why it could not be read."""
        waiting = self.history.outage_since or self.now < self.history.retry_at
        activity = f"Waiting to try again to read {name}" if waiting else f"Reading {name}"
        progress = self.bisection.progress.but(activity=activity, place=None, triage=None)
        if problem := self.history.problems.get(name):
            return Halted(problem.reason, problem.setup_error, progress=progress)
        return NeedsHistory(name, read_and_keep, progress=progress)

    @property
    def ends(self) -> Ends:
        return self.need_field("the pins", self.history, "ends", resolve_ends)

    def line(self, name: str, read: Callable[[Sources], Line]) -> Line:
        return self.need(f"the history of {_title(name)}", self.history.lines, name, read)

    def derived_patch(self, name: str, read: Callable[[Sources], bytes]) -> str | None:
        """The key of a revert or a pick, or None if it conflicts."""
        if name not in self.history.derived_patches:
            raise self.lacking(name, lambda sources: self.history.keep_derived(name, read(sources)))
        return self.history.derived_patches[name]

    def ranking(self, name: str, diagnosis: Diagnosis) -> Ranking:
        """A ranking only steers, so the search goes on without one that could not be made."""
        line, what = self.history.lines[name], f"the diffs of {_title(name)}"
        read = partial(rank_line, line=line, diagnosis=diagnosis)
        with suppress(Halted):
            if line.size > 1 and diagnosis == self.bisection.target:
                return self.need_field(what, line, "ranking", partial(read, clues=self.clues))
            if line.size > 1:
                return self.need(what, line.other_rankings, diagnosis.key.signature, read)
        return Ranking()

    def fate(self, line: Line, position: int, failure: Failure | None) -> Fate:
        """What became of the commit at `position`. Without it, only reverts that cite their commit are followed."""
        what, commit = "the later changes to the commit's files", line.change_at(position).sha
        read = partial(read_fate, line=line, position=position, named=failure.files if failure else ())
        with suppress(Halted):
            if line.repository != RELEASES:
                return self.need(what, self.history.fates, commit, read)
        return Fate()


def _title(line: str) -> str:
    return {XLA: "XLA", CONSUMER: "the consumer", VERIFY: "the commit"}.get(line, line)
