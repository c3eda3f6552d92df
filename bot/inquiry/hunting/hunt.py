"""One search along one line, for one target."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from bot.inquiry.case import Case
from bot.inquiry.dispatch.ask import SlotPlanner
from bot.inquiry.evidence.judge import Target
from bot.inquiry.hunting.costs import Costs, measure_costs
from bot.inquiry.hunting.learning import commonest_failure, stand_in_for_bad_end
from bot.inquiry.hunting.track import Track, line_of
from bot.record.bisection import Progress
from bot.record.history import Line, Subject
from bot.record.verdict import Finding, Kind
from bot.search import Conclusion, Decision, Probe, Question, SearchSlot, decide
from workers.git.repository import Commit


@dataclass(frozen=True)
class Hunt:
    case: Case
    line: Line
    activity: str = "Searching"
    name: str | None = None
    """The line's key in the history, if it is one of those."""
    target: Target | None = None
    """The bisection's own unless given."""
    prior: Sequence[float] | None = None
    start: int = 0
    end: int | None = None

    def track(self) -> Track:
        dependency = self.line.stretches[0].setups[0].dependency
        return Track(self.case, self.line, self.target or self.case.target(None, dependency), self.start, self.end)

    def run(self) -> Finding:
        """The finding, or else an exception that says what is needed first."""
        track = self.track()
        if not track.target.failures and (position := stand_in_for_bad_end(track)) is not None:
            # The best subject first: the base's tree may fail at the bad end only because it is too old for it.
            trials = (self.case.by_subject.get(subject, []) for subject in self.line.subjects(position))
            if learnt := next(filter(None, map(commonest_failure, trials)), None):
                raise learnt
            visit(track, position, "Looking for the last commit that builds")
        costs = measure_costs(track)
        question, observations = self._question(track, costs), track.observations()
        decision = decide(question, observations, [SearchSlot()])
        if decision.conclusion:
            return finding_of(track, decision.conclusion, decision.candidates)
        # One slot at a time where environments differ along the line, since each may need another machine.
        mixed = len({setup.environment for stretch in self.line.stretches for setup in stretch.setups}) > 1
        planner = SlotPlanner(
            track, track.next_subject(decision.probes[0].position + self.start), most=1 if mixed else None
        )
        if (slots := planner.slots) != [SearchSlot()]:
            decision = decide(question, observations, slots)
        raise planner.proceed(decision.probes, decision.cancel, self._progress(track, decision, costs, len(slots)))

    def _question(self, track: Track, costs: Costs) -> Question:
        prior, target = self.prior, self.case.bisection.target
        if prior is None and self.name and target and self.target is None:
            prior = self.case.ranking(self.name, target).prior
        if self.case.favourite and self.name:
            prior = [float(self.line.change_at(at + 1).sha == self.case.favourite) for at in range(self.line.size)]
        return Question(
            size=track.end - track.start,
            prior=prior[track.start : track.end] if prior else None,
            repeatable=track.target.repeatable,
            target_known=bool(track.target.failures),
            build_cost=costs.build,
            cost_per_commit=costs.per_commit,
        )

    def _progress(self, track: Track, decision: Decision, costs: Costs, slots: int) -> Progress:
        progress = Progress(activity=self.activity)
        if costs.trial_seconds is not None:
            rounds = max(1, decision.builds_left / max(1, slots) ** 0.5)
            # Rounded up, since zero would be shown as no estimate.
            progress.seconds_left = float(math.ceil(costs.trial_seconds * rounds))
        if self.name:
            progress.line = self.name
            progress.candidates = [position + track.start for position in decision.candidates]
            belief = [round(float(probability), 5) for probability in decision.belief]
            progress.belief = [0.0] * track.start + belief + [0.0] * (self.line.size - track.end)
        return progress


def finding_of(track: Track, conclusion: Conclusion, candidates: Sequence[int]) -> Finding:
    line, positions = track.line, [position + track.start for position in candidates]
    kind: Kind = "fix" if line.newest_first else "culprit"
    if conclusion.kind == "boundary" and conclusion.position is not None:
        positions = [conclusion.position + track.start]
    elif conclusion.kind != "boundary":
        kind = conclusion.kind
        positions = positions if kind == "range" else []
    good, bad = (positions[0] - 1, positions[-1]) if positions else (track.start, track.end)
    good_side, bad_side = track.evidence(good), track.evidence(bad)
    sides = (good_side, bad_side) if kind == "already_broken" else (bad_side, good_side)
    shown = next((side.failure for side in sides if side and side.failures), None)
    return Finding(
        kind=kind,
        repository=line.repository,
        url=line.url,
        commit=line.change_at(bad) if conclusion.kind == "boundary" else None,
        candidates=tuple(line.change_at(position).sha for position in positions),
        failure=shown or next(iter(track.target.failures), None),
        good_side=good_side,
        bad_side=bad_side,
        confidence=conclusion.confidence if track.target.repeatable else None,
    )


def compare(case: Case, doubtful: Subject, failing: Subject, activity: str) -> Finding:
    """`culprit` if `doubtful` passes, `already_broken` if it fails like `failing`, `range` if it cannot be judged."""
    subjects = (doubtful, failing)
    return Hunt(case, line_of(subjects, [Commit(sha=subject.xla) for subject in subjects]), activity).run()


def visit(track: Track, position: int, activity: str) -> None:
    """Have a position built, whatever the search would make of it."""
    subject = track.next_subject(position)
    seen = track.case.seen(subject, track.target)
    if seen.conclusive or seen.unusable or seen.failure:
        return
    planner = SlotPlanner(Track(track.case, track.line, track.target, position, position), subject, most=1)
    probes = [Probe(index, 0) for index, slot in enumerate(planner.slots) if slot.running is None]
    raise planner.proceed(probes, (), Progress(activity=activity))
