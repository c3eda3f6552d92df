"""A bisection's record, as the inquiry looks things up in it."""

from collections import defaultdict
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import partial
from typing import TypeVar

from bot.history.ends import resolve_ends
from bot.history.fates import fate_of
from bot.history.lines import VERIFY, rank_line
from bot.history.sources import Sources
from bot.inquiry.dispatch.offer import Offer
from bot.inquiry.dispatch.specs import recipe_for
from bot.inquiry.evidence.judge import Seen, Target, diagnoses_of, judge
from bot.inquiry.evidence.ledger import weigh
from bot.inquiry.signals import Halted, NeedsHistory, Unfinished
from bot.record.bisection import Bisection, Progress, Trial
from bot.record.history import CONSUMER, XLA, Ends, Fate, Line, Ranking, Subject
from bot.record.releases import RELEASES
from bot.record.verdict import Evidence
from bot.search import Outcome
from bot.suspects import RunClues
from workers.diagnosis import Diagnosis, Failure
from workers.trial import Need

T = TypeVar("T")
R = TypeVar("R")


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
        self.by_subject: dict[Subject, list[Trial]] = defaultdict(list)
        for trial in self.trusted:
            self.by_subject[trial.subject].append(trial)
        self._judged: dict[tuple[Subject, Target], Seen] = {}
        self.full_builds = self.request.settings.full_builds
        self.favourite: str | None = None
        """The commit that a narrower search ended on, which a wider one tries first."""
        self.clues = RunClues(hints=self.request.hints) if self.request.hints else None

    def from_source(self, clues: RunClues | None) -> "Case":
        """The same case, in which only source builds are evidence, and what the releases showed steers."""
        built = copy(self)
        built.trusted, built.clues = [trial for trial in self.trusted if not trial.subject.prebuilt], clues
        built.by_subject = defaultdict(list, {s: own for s, own in self.by_subject.items() if not s.prebuilt})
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
        if failures is None:
            failures = self.bisection.target.failures if self.bisection.target else ()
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

    def seen(self, subject: Subject, target: Target) -> Seen:
        if (seen := self._judged.get((subject, target))) is None:
            seen = self._judged[subject, target] = judge(self.by_subject.get(subject, ()), target)
        return seen

    def logs(self, side: Evidence | None) -> list[Diagnosis]:
        trials = self.by_subject.get(side.subject, ()) if side else ()
        return [diagnosis for trial in trials for diagnosis in diagnoses_of(trial)]

    def printed(self, side: Evidence | None) -> list[Failure]:
        return [failure for diagnosis in self.logs(side) for failure in diagnosis.failures]

    def part_of_target(self, keep: Callable[[Failure], bool]) -> Diagnosis | None:
        """The target with only some of its errors. None if that would leave all of them, or none."""
        failures = self.bisection.target.failures if self.bisection.target else ()
        kept = tuple(filter(keep, failures))
        return Diagnosis(failures=kept) if 0 < len(kept) < len(failures) else None

    def need(
        self, name: str, known: T | None, read: Callable[[Sources], R], keep: Callable[[R], object] = lambda value: None
    ) -> T:
        """`known`, which is missing until `prepare` has called `read` and given its value to `keep`."""
        if known is None:
            raise self.lacking(name, read, keep)
        return known

    def lacking(self, name: str, read: Callable[[Sources], R], keep: Callable[[R], object]) -> Unfinished:
        """What to raise for a piece of history: the request to read it, or the reason why it could not be read."""
        waiting = self.history.outage_since or self.now < self.history.retry_at
        activity = f"Waiting to try again to read {name}" if waiting else f"Reading {name}"
        progress = self.bisection.progress.but(activity=activity, place=None)
        if problem := self.history.problems.get(name):
            return Halted(progress, problem.reason, problem.setup_error)
        return NeedsHistory(progress, name, lambda sources: keep(read(sources)))

    @property
    def ends(self) -> Ends:
        return self.need("the pins", self.history.ends, resolve_ends, self.keep_ends)

    def keep_ends(self, ends: Ends) -> None:
        self.history.ends = ends

    def line(self, name: str, read: Callable[[Sources], Line]) -> Line:
        lines = self.history.lines
        return self.need(f"the history of {_title(name)}", lines.get(name), read, partial(lines.setdefault, name))

    def derived_patch(self, name: str, read: Callable[[Sources], bytes]) -> str | None:
        """The key of a revert or a pick, or None if it conflicts."""
        if name not in self.history.derived_patches:
            raise self.lacking(name, read, partial(self.history.keep_derived, name))
        return self.history.derived_patches[name]

    def ranking(self, name: str, diagnosis: Diagnosis) -> Ranking:
        """A ranking only steers, so the search goes on without one that could not be made."""
        line, signature = self.history.lines[name], diagnosis.key.signature
        is_target = diagnosis == self.bisection.target

        def keep(ranking: Ranking) -> None:
            if is_target:
                line.ranking = ranking
            else:
                line.other_rankings[signature] = ranking

        if line.size < 2:
            return Ranking()
        try:
            known = line.ranking if is_target else line.other_rankings.get(signature)
            read = partial(rank_line, line=line, diagnosis=diagnosis, clues=self.clues if is_target else None)
            return self.need(f"the diffs of {_title(name)}", known, read, keep)
        except Halted:
            return Ranking()

    def fate(self, line: Line, position: int, failure: Failure | None) -> Fate:
        """What became of the commit at `position`. Without it, only reverts that cite their commit are followed."""
        if line.repository == RELEASES:
            return Fate()
        commit, fates = line.change_at(position).sha, self.history.fates

        def read(sources: Sources) -> Fate:
            return fate_of(
                sources.repository(line.repository, line.url), line, position, failure.files if failure else ()
            )

        try:
            return self.need(
                "the later changes to the commit's files", fates.get(commit), read, partial(fates.setdefault, commit)
            )
        except Halted:
            return Fate()

    def halt(self, reason: str, *, setup_error: bool = False) -> Halted:
        return Halted(Progress(), reason, setup_error)


def _title(line: str) -> str:
    return {XLA: "XLA", CONSUMER: "the consumer", VERIFY: "the commit"}.get(line, line)
