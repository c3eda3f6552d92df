"""One search along one line, for one target or for the steps in a metric."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from bot.inquiry.case import Case
from bot.inquiry.evidence.judge import Target
from bot.inquiry.hunting.boundary import Boundary
from bot.inquiry.hunting.learning import commonest_failure, stand_in_for_bad_end
from bot.inquiry.hunting.probing import Costs, Prober, measure_costs
from bot.inquiry.hunting.track import Track, line_of
from bot.record.bisection import Progress
from bot.record.history import CONSUMER, XLA, Line, Subject
from bot.record.verdict import Slowdown
from bot.search import Conclusion, Decision, Outcome, Question, Sample, SearchSlot, Shift, decide, decide_metric
from bot.specs.recipes import recipe_of
from workers.config.errors import UserError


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

    @cached_property
    def track(self) -> Track:
        dependency = self.line.stretches[0].setups[0].dependency
        target = self.target or self.case.target(None, dependency)
        return Track(self.case, self.line, target, self.start, self.end, self.name)

    def run(self) -> Boundary:
        """The boundary, or else an exception that says what is needed first."""
        track = self.track
        if track.target.worse:
            return _hunt_steps(track)
        if not track.target.failures and (position := stand_in_for_bad_end(track)) is not None:
            # The best subject first: the base's tree may fail at the bad end only because it is too old for it.
            trials = map(self.case.trials_of, self.line.subjects(position))
            if learnt := next(filter(None, map(commonest_failure, trials)), None):
                raise learnt
            track.visit(position, "Looking for the last commit that builds")
        costs = measure_costs(track)
        question, observations = self._question(track, costs), track.observations()
        decision = decide(question, observations, [SearchSlot()])
        if decision.conclusion:
            return _boundary(track, decision.conclusion, decision.candidates)
        # One slot at a time where environments differ along the line, since each may need another machine.
        mixed = len({setup.environment for stretch in self.line.stretches for setup in stretch.setups}) > 1
        example = track.next_subject(decision.probes[0].position + self.start)
        prober = Prober(track, example, most=1 if mixed else None)
        if (slots := prober.slots) != [SearchSlot()]:
            decision = decide(question, observations, slots)
        raise prober.proceed(decision.probes, decision.cancel, self._progress(track, decision, costs, len(slots)))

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
            bad_end_seen=self._is_bad_end_seen(),
            build_cost=costs.build,
            cost_per_commit=costs.per_commit,
        )

    def _is_bad_end_seen(self) -> bool:
        """A log that a user gave may be of another commit or another machine. One that the bot fetched is not."""
        request = self.case.request
        is_whole_range = self.name in (XLA, CONSUMER) and self.end is None and self.target is None
        # A log whose error was not recognised says too little by itself.
        is_clear = request.target and not request.target.key.weak
        return not is_whole_range or bool(request.origin.job_url and is_clear and not request.bad)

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


def _boundary(track: Track, conclusion: Conclusion, candidates: Sequence[int]) -> Boundary:
    if conclusion.kind == "boundary":
        found = Boundary.on(track, "step", [(conclusion.position or 0) + track.start])
    else:
        positions = [position + track.start for position in candidates] if conclusion.kind == "range" else []
        found = Boundary.on(track, conclusion.kind, positions)
    return replace(found, confidence=conclusion.confidence if track.target.repeatable else None)


def compare(case: Case, doubtful: Subject, failing: Subject, activity: str, target: Target | None = None) -> Boundary:
    """A `step` if `doubtful` passes, `already_broken` if it fails like `failing`, `range` if it cannot be judged."""
    return Hunt(case, line_of((doubtful, failing)), activity, target=target).run()


def _hunt_steps(track: Track) -> Boundary:
    """The largest step for the worse that lasts to the bad end, with the others as its `smaller` ones."""
    case, samples = track.case, []
    skipped = {seen.position for seen in track.observations() if seen.outcome is Outcome.SKIP}
    silent = set()
    for position in track.visited:
        samples += [Sample(position - track.start, track.target.worse * value) for value in track.values(position)]
        subject, seen = track.best(position)
        if seen.passes and not any(trial.values for trial in case.trials_of(subject)):
            silent.add(position - track.start)
    if silent and not any(trial.values for trial in case.trials):
        raise UserError("The test passed but printed no number for the metric; correct the metric.")

    example = track.next_subject(track.start)
    # Until the first sample has chosen the model of GPU, a second trial might use another.
    one_at_a_time = not samples and recipe_of(case.bisection, example).gpus
    prober = Prober(track, example, most=1 if one_at_a_time else None)
    decision = decide_metric(track.end - track.start, samples, skipped | silent, prober.slots)
    candidates = [position + track.start for position in decision.candidates]
    if decision.shifts is None:
        progress = Progress(activity="Measuring", line=track.name, candidates=candidates if track.name else [])
        raise prober.proceed(decision.probes, (), progress)
    if not decision.shifts:
        return Boundary.on(track, "range" if candidates else "not_reproduced", candidates)
    largest, *smaller = (_shifted(track, shift) for shift in sorted(decision.shifts, key=lambda shift: -shift.size))
    return replace(largest, smaller=tuple(smaller))


def _shifted(track: Track, shift: Shift) -> Boundary:
    sign = track.target.worse
    low, high = sorted((sign * shift.low, sign * shift.high))
    positions = range(track.start + shift.before + 1, track.start + shift.after + 1)
    found = Boundary.on(track, "step" if len(positions) == 1 else "range", positions)
    return replace(found, slowdown=Slowdown(size=sign * shift.size, low=low, high=high, baseline=sign * shift.baseline))
