"""Is it slower, and from which commits on?"""

from bot.inquiry.case import Case
from bot.inquiry.dispatch.ask import SlotPlanner
from bot.inquiry.dispatch.specs import recipe_of
from bot.inquiry.evidence.judge import Target
from bot.inquiry.hunting.conditions import differences_between
from bot.inquiry.hunting.track import Track
from bot.inquiry.proof.remeasuring import measure_again, remeasured
from bot.inquiry.questions.culprit import xla_line
from bot.inquiry.questions.lasting import undoers
from bot.record.bisection import Progress
from bot.record.history import XLA
from bot.record.verdict import Evidence, Finding, Slowdown, Verdict, as_verdict
from bot.search import Outcome, Probe, Sample, Shift, decide_metric
from bot.search.metric import BATCH
from workers.config.settings import Metric

_MOST_SEARCHES = 3


def find_slowdowns(case: Case, metric: Metric) -> Verdict:
    """Every step for the worse that lasts to the bad end and holds when measured again. The largest is the answer."""
    line = xla_line(case)
    target, sign = Target(has_test=True, step="test"), 1 if metric.worse == "higher" else -1
    repeats = remeasured(Track(case, line, target), sign)
    if len(repeats.drifted) >= _MOST_SEARCHES:
        raise case.halt(
            f"No step held when {repeats.drifted[-1]} measured it again, as its speed drifts; use a quieter machine."
        )
    track = Track(case.since(repeats.first), line, target)
    notes = tuple(
        f"A step vanished when {slot} measured both sides again, so the earlier measurements were set aside."
        for slot in repeats.drifted
    )
    values = {position: _values(track, position) for position in track.visited}
    samples = [Sample(position, sign * value) for position, found in values.items() for value in found]
    silent = {position for position, found in values.items() if not found and _comparable_runs(track, position)}
    if silent and not samples:
        raise case.halt("The test passed but printed no number for the metric; correct the metric.", setup_error=True)
    skipped = silent | {seen.position for seen in track.observations() if seen.outcome is Outcome.SKIP}
    # Until the first sample has chosen the model of GPU, a second trial might use another.
    first = not samples and bool(recipe_of(case.bisection, line.subjects(0)[0]).gpus)
    # Once measurements have proved unlike, they are all made on one slot.
    only = repeats.drifted[-1] if repeats.drifted else None
    planner = SlotPlanner(track, line.subjects(0)[0], most=1 if first else None, only=only)
    decision = decide_metric(line.size, samples, skipped, planner.slots)
    if decision.shifts is None:
        progress = Progress(activity="Measuring", line=XLA, candidates=list(decision.candidates))
        raise planner.proceed(decision.probes, (), progress)
    if not decision.shifts and decision.candidates:
        raise case.halt("No two commits could be measured, as the build or the test fails; see the trials' logs.")
    if not decision.shifts:
        reason = "The metric is no worse at the bad end than at the good end."
        unchanged = Finding(
            kind="not_reproduced", url=line.url, good_side=_side(track, 0), bad_side=_side(track, line.size)
        )
        return as_verdict(unchanged, reason=reason, notes=notes)
    findings = {shift: _finding(track, shift, sign) for shift in decision.shifts}
    undoing = {position for finding in findings.values() for position in undoers(track, finding)}
    if unmeasured := sorted(undoing - skipped - {sample.position for sample in samples}):
        idle = (index for index, slot in enumerate(planner.slots) if slot.running is None)
        waiting = [position for position in unmeasured if position not in {slot.running for slot in planner.slots}]
        probes = [Probe(index, position, BATCH) for index, position in zip(idle, waiting, strict=False)]
        raise planner.proceed(probes, (), Progress(activity="Checking that the step outlasts a revert"))
    by_size = sorted(findings, key=lambda shift: -shift.size)
    for shift in by_size:
        if (shift.before, shift.after) not in repeats.checked:
            raise measure_again(track, repeats, shift)
    held = {
        shift: found.but(proven_on=slot)
        for shift, found in findings.items()
        if (slot := repeats.checked[shift.before, shift.after])
    }
    if not held:
        raise case.halt("No step held when it was measured again; use a quieter machine.")
    return as_verdict(next(held[shift] for shift in by_size if shift in held), breaks=tuple(held.values()), notes=notes)


def _comparable_runs(track: Track, position: int) -> list[float | None]:
    subject = track.best(position)[0]
    recipe = recipe_of(track.case.bisection, subject)
    results = (trial.result for trial in track.case.by_subject.get(subject, ()) if trial.result and not trial.repeat)
    comparable = (result for result in results if not recipe.gpus or result.gpu_model == recipe.gpu_model)
    return [run.value for result in comparable for run in result.runs if not (run.exit_code or run.untested)]


def _values(track: Track, position: int) -> list[float]:
    return [value for value in _comparable_runs(track, position) if value is not None]


def _side(track: Track, position: int) -> Evidence | None:
    side = track.evidence(position)
    return side and side.but(values=tuple(_values(track, position)))


def _finding(track: Track, shift: Shift, sign: int) -> Finding:
    line = track.line
    commits = [line.change_at(position) for position in range(shift.before + 1, shift.after + 1)]
    low, high = sorted((sign * shift.low, sign * shift.high))
    before, after = _side(track, shift.before), _side(track, shift.after)
    return Finding(
        kind="range" if len(commits) > 1 else "fix" if line.newest_first else "culprit",
        url=line.url,
        commit=None if len(commits) > 1 else commits[0],
        candidates=tuple(commit.sha for commit in commits),
        good_side=before,
        bad_side=after,
        differences=differences_between(track.case, line, before, after) if before and after else (),
        slowdown=Slowdown(size=sign * shift.size, low=low, high=high, baseline=sign * shift.baseline),
    )
