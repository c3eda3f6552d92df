"""Is it slower, and from which commits on?"""

from bot.inquiry.case import Case
from bot.inquiry.judge import Target
from bot.inquiry.proof import as_verdict, differences_between
from bot.inquiry.questions.culprit import xla_line
from bot.inquiry.slot_planner import SlotPlanner
from bot.inquiry.specs import recipe_of
from bot.inquiry.track import Track
from bot.record.bisection import Progress
from bot.record.history import XLA
from bot.record.verdict import Evidence, Finding, Slowdown, Verdict
from bot.search import Outcome, Sample, Shift, decide_metric
from config.settings import Metric


def find_slowdowns(case: Case, metric: Metric) -> Verdict:
    line = xla_line(case)
    track = Track(case, line, Target(has_test=True, step="test"))
    sign = 1 if metric.worse == "higher" else -1
    values = {position: _values(track, position) for position in track.visited}
    samples = [Sample(position, sign * value) for position, found in values.items() for value in found]
    silent = {position for position, found in values.items() if not found and _comparable_runs(track, position)}
    if silent and not samples:
        raise case.halt("The test passed but printed no number for the metric; correct the metric.", setup_error=True)
    skipped = silent | {seen.position for seen in track.observations() if seen.outcome is Outcome.SKIP}
    # Until the first sample has chosen the model of GPU, a second trial might use another.
    first = not samples and bool(recipe_of(case.bisection, line.subjects(0)[0]).gpus)
    planner = SlotPlanner(track, line.subjects(0)[0], most=1 if first else None)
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
        return as_verdict(unchanged, reason=reason)
    findings = [_finding(track, shift, sign) for shift in decision.shifts]
    largest = max(zip(decision.shifts, findings, strict=True), key=lambda pair: pair[0].size)[1]
    return as_verdict(largest, breaks=tuple(findings))


def _comparable_runs(track: Track, position: int) -> list[float | None]:
    subject = track.best(position)[0]
    recipe = recipe_of(track.case.bisection, subject)
    results = (trial.result for trial in track.case.by_subject.get(subject, ()) if trial.result)
    comparable = (result for result in results if not recipe.gpus or result.gpu_model == recipe.gpu_model)
    return [run.value for result in comparable for run in result.runs if run.exit_code == 0]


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
