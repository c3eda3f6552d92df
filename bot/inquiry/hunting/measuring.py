"""A hunt for the steps in a metric."""

from dataclasses import replace

from bot.inquiry.hunting.boundary import Boundary
from bot.inquiry.hunting.probing import Prober
from bot.inquiry.hunting.track import Track
from bot.record.bisection import Progress
from bot.record.verdict import Slowdown
from bot.search import Outcome, Sample, Shift, decide_metric
from bot.specs.recipes import recipe_of
from workers.config.errors import UserError


def hunt_steps(track: Track) -> Boundary:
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
    largest, *smaller = (_boundary(track, shift) for shift in sorted(decision.shifts, key=lambda shift: -shift.size))
    return replace(largest, smaller=tuple(smaller))


def _boundary(track: Track, shift: Shift) -> Boundary:
    sign = track.target.worse
    low, high = sorted((sign * shift.low, sign * shift.high))
    positions = range(track.start + shift.before + 1, track.start + shift.after + 1)
    found = Boundary.on(track, "step" if len(positions) == 1 else "range", positions)
    return replace(found, slowdown=Slowdown(size=sign * shift.size, low=low, high=high, baseline=sign * shift.baseline))
