"""Is it fixed, and by which commit?"""

from dataclasses import replace

from bot.inquiry.case import Case
from bot.inquiry.hunting.hunt import Hunt
from bot.inquiry.proof.rule import patch_stopped_applying, prove
from bot.inquiry.questions.answering import answer
from bot.inquiry.questions.culprit import xla_line
from bot.inquiry.questions.dependencies import find_fix_in_dependency, with_failing_dependency
from bot.record.history import XLA
from bot.record.verdict import Verdict
from bot.search import Outcome
from workers.diagnosis import moved


def find_fix(case: Case) -> Verdict:
    if case.request.dependency:
        return find_fix_in_dependency(case, case.request.dependency)
    line = xla_line(case)
    if case.ends.patch_failure:
        return patch_stopped_applying(case, line, case.ends.patch_failure)
    hunt = Hunt(case, line, "Searching for the fix", XLA)
    verdict = _with_partial_fix(hunt, answer(hunt))
    inside = with_failing_dependency(case, verdict).failing_dependency if verdict.kind == "already_broken" else None
    if inside and inside.name in case.request.settings.dependencies:
        return find_fix_in_dependency(case, inside.name).but(failing_dependency=inside)
    return verdict


def _with_partial_fix(hunt: Hunt, verdict: Verdict) -> Verdict:
    """A fix is a commit that passes. If the error was last seen in another place, find the commit that moved it."""
    last_failing = verdict.good_side if verdict.kind == "already_broken" else verdict.bad_side
    target = hunt.case.target()
    if not (last_failing and last_failing.failure and last_failing.failures):
        return verdict
    start = hunt.line.position_of(last_failing.commit.sha) or 0
    if start >= hunt.line.size or not moved(last_failing.failure, target.failures[0]):
        return verdict
    activity = "Searching for the commit that moved the error"
    moving = replace(hunt, target=replace(target, if_moved=Outcome.PASS), start=start, activity=activity)
    found = moving.run()
    partial = prove(found) if found.step else None
    if not (partial and partial.commit and partial.good_side):
        return verdict
    return verdict.but(partial_fix=partial.as_finding().but(moved_to=partial.good_side.failure))
