"""What a reader must know about the evidence beside the verdict itself."""

from collections.abc import Iterator

from bot.inquiry.case import Case
from bot.inquiry.evidence.ledger import Reason
from bot.record.history import XLA
from bot.record.verdict import Verdict
from workers.diagnosis import numbers_differ


def with_remarks(case: Case, verdict: Verdict) -> Verdict:
    return verdict.noting(*_remarks(case, verdict))


def _remarks(case: Case, verdict: Verdict) -> Iterator[str]:
    yield from case.ends.notes
    if verdict.commit and (fate := case.history.fates.get(verdict.commit.sha)) and fate.merged:
        sha, tip = verdict.commit.sha[:10], fate.merged[:10]
        yield (
            f"{sha} is a merge, and may only carry the commit that matters. To look inside it, bisect up to "
            f"{tip}, from `git merge-base {sha}^ {tip}`."
        )
    yield from _about_the_target(case, verdict)
    if Reason.EDITED in case.ledger.reasons.values():
        yield "A trial came out differently after the interruption, as if a script was edited; none before it counts."
    yield from (incident.description for incident in case.ledger.incidents)
    for drift in case.bisection.drifts:
        yield f"A step vanished when {drift.machine} measured it again, so the earlier measurements were set aside."
    yield from (trouble.reason for trial in case.trials if (trouble := trial.trouble("limit")))
    for step in (step for trial in case.trusted for _, step in trial.steps):
        if step.untested:
            remedy = "; give Bazel `--nocache_test_results`" if "cache" in step.untested else ""
            yield f"Where {step.untested}, exit code 0 did not count as a pass{remedy}."


def _about_the_target(case: Case, verdict: Verdict) -> Iterator[str]:
    asked, side = case.request.target, verdict.failing_side
    if verdict.commit and side and side.failure and side.failure.weak and not side.failure.context:
        yield (
            "The failure prints no reason that a passing run lacks, so it cannot be told from another that ends the "
            "same way. If the bad end may have a second fault, have the command print why it fails."
        )
    if asked and side and side.failure:
        alike = (failure for failure in asked.failures if numbers_differ(side.failure, failure))
        if logged := next(alike, None):
            yield (
                f"The numbers differ from the log's (`{logged.error[:200]}`), so a later commit may have made it "
                "worse. To find that one, have the test fail only beyond the log's size."
            )
    source = next((trial for trial in case.trials if trial.id == case.bisection.target_trial), None)
    searched = case.request.mode == "culprit" and verdict.repository == XLA
    if source and searched and not source.subject.dependency and source.subject.xla not in ("", case.ends.bad):
        yield f"With no log and a bad end that was skipped, the failure sought is that of {source.subject.xla[:10]}."
