"""A line, or a part of one, together with the trials that lie on it."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from bot.inquiry.case import Case
from bot.inquiry.dispatch.ask import visit
from bot.inquiry.evidence.judge import Seen, Target
from bot.record.bisection import Trial
from bot.record.history import XLA, Line, Stretch, Subject
from bot.record.releases import RELEASES
from bot.record.verdict import Evidence
from bot.search import Observation, Outcome
from bot.specs.recipes import recipe_of
from bot.specs.scopes import ANALYSIS
from workers.git.repository import Commit
from workers.trial import TrialScope, reaches_test


def line_of(subjects: Sequence[Subject], commits: Sequence[Commit] = (), like: Line | None = None) -> Line:
    """A line with one given subject at each position, for comparing things other than neighbouring commits.

    With no `commits`, each subject stands for its XLA commit or, if it is prebuilt, for its version.
    """
    repository = like.repository if like else RELEASES if subjects[0].prebuilt else XLA
    return Line(
        repository=repository,
        url=like.url if like else "",
        newest_first=bool(like and like.newest_first),
        commits=list(commits) or [Commit(sha=each.commit_of(repository) or "", title=each.name) for each in subjects],
        stretches=[Stretch(start=position, setups=(subject,)) for position, subject in enumerate(subjects)],
    )


class Track:
    """Positions are the line's own; only `observations` counts from `start`. `name` is the line's key, if any."""

    def __init__(
        self, case: Case, line: Line, target: Target, start: int = 0, end: int | None = None, name: str | None = None
    ) -> None:
        self.case, self.line, self.target, self.name = case, line, target, name
        self.start, self.end = start, line.size if end is None else end
        self._by_commit: dict[str | None, list[int]] = defaultdict(list)
        for position in range(self.start, self.end + 1):
            self._by_commit[line.commits[position].sha].append(position)

    def positions(self, subject: Subject) -> list[int]:
        same_commit = self._by_commit.get(subject.commit_of(self.line.repository), ())
        return [position for position in same_commit if subject in self.line.subjects(position)]

    def __contains__(self, subject: object) -> bool:
        return isinstance(subject, Subject) and bool(self.positions(subject))

    def trials_at(self, position: int) -> list[Trial]:
        return [trial for subject in self.line.subjects(position) for trial in self.case.trials_of(subject)]

    @cached_property
    def visited(self) -> dict[int, list[tuple[Subject, Seen]]]:
        """For each position with a trial, all its subjects, best first."""
        positions = sorted({position for subject in self.case.by_subject for position in self.positions(subject)})
        return {p: [(s, self.case.seen(s, self.target)) for s in self.line.subjects(p)] for p in positions}

    def best(self, position: int) -> tuple[Subject, Seen]:
        """The subject that speaks for a position: the first that passed or showed the target, else the first tried."""
        tried = self.visited.get(position) or [(self.line.subjects(position)[0], Seen())]
        return min(tried, key=lambda entry: (not entry[1].conclusive, entry[1].failure is None, entry[1].trial is None))

    def next_subject(self, position: int) -> Subject:
        subject, seen = self.best(position)
        if seen.conclusive:
            return subject
        open_subjects = [s for s in self.line.subjects(position) if not self.case.seen(s, self.target).unusable]
        if len(open_subjects) > 1 and (avoided := self._unusable_beyond(position)):
            open_subjects.sort(key=lambda subject: (subject.tree, subject.via, subject.patches) in avoided)
        return open_subjects[0] if open_subjects else subject

    def _unusable_beyond(self, position: int) -> set[tuple[object, ...]]:
        """The trees and patches that failed at the next judged commit, where another set worked.

        They were made for still newer commits, so they would fail at this older one too, and are tried last.
        """
        later = (tried for place, tried in self.visited.items() if place > position and self.best(place)[1].conclusive)
        return {(subject.tree, subject.via, subject.patches) for subject, seen in next(later, ()) if seen.unusable}

    def observations(self) -> list[Observation]:
        """What the search is told: each pass and failure, and a skip where every subject of a position is unusable."""
        observations = []
        for position, tried in self.visited.items():
            seen = self.best(position)[1]
            if seen.conclusive:
                outcomes = [Outcome.PASS] * seen.passes + [Outcome.FAIL] * seen.failures
            else:
                # Until there is a target, a failure cannot be judged, and another tree would not help.
                unjudged = not self.target.failures and seen.failure is not None
                outcomes = [Outcome.SKIP] if unjudged or all(seen.unusable for _, seen in tried) else []
            foreseen = not seen.conclusive and not any(trial.built for trial in self.trials_at(position))
            observations += [Observation(position - self.start, outcome, foreseen) for outcome in outcomes]
        return observations + [Observation(at - self.start, Outcome.SKIP, foreseen=True) for at in self._hopeless()]

    def _hopeless(self) -> list[int]:
        """The positions between the ends that are known not to build, and were not tried."""
        inner = range(self.start + 1, self.end) if any(stretch.hopeless for stretch in self.line.stretches) else ()
        return [at for at in inner if self.line.stretch_at(at).hopeless and at not in self.visited]

    def values(self, position: int) -> list[float]:
        """The metric's values that the search measured. A proof's are left out, as they are what checks these."""
        subject = self.best(position)[0]
        recipe = recipe_of(self.case.bisection, subject)
        trials = [trial for trial in self.case.trials_of(subject) if not trial.repeat]
        alike = (t for t in trials if t.result and (not recipe.gpus or t.result.gpu_model == recipe.gpu_model))
        return [value for trial in alike for value in trial.values]

    def visit(self, position: int, activity: str) -> Seen:
        """Have a position built, whatever the search would make of it."""
        return visit(self.case, self.next_subject(position), self.target, activity)

    def evidence(self, position: int) -> Evidence | None:
        subject, seen = self.best(position)
        if seen.trial is None:
            return None
        return Evidence(
            commit=self.line.commits[position],
            subject=subject,
            trial=seen.trial.id,
            passes=seen.passes,
            failures=seen.failures,
            repeated=self.target.judged_by_test and reaches_test(seen.trial.scope_run),
            failure=seen.failure,
            values=tuple(self.values(position)) if self.target.worse else (),
            scope=self._scope_seen(subject, seen.trial) if seen.conclusive else None,
        )

    def _scope_seen(self, subject: Subject, shown_by: Trial) -> TrialScope | None:
        whole = (trial.result for trial in self.case.trials_of(subject) if trial.scope_run is None)
        if any(result and result.build and not result.build.exit_code for result in whole):
            return None
        return ANALYSIS if self.target.in_analysis else shown_by.scope_run
