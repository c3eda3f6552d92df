"""When a search with a narrow scope must be made again with full builds."""

from bot.inquiry.case import Case
from bot.record.bisection import Trial
from bot.record.verdict import Verdict
from bot.specs.recipes import recipe_for


def needs_full_builds(case: Case, verdict: Verdict) -> bool:
    """Whether the answer of a narrow search may be an effect of its scope."""
    scope, failing = case.target().scope, verdict.failing_side
    if scope is None or (failing and failing.trial is None):
        return False
    if scope.step == "test":
        # With no test of its own, a full trial would not run this one. Our probe may also lack a flag that it needs.
        if recipe_for(case.request, case.request.environment).test is None:
            return False
        if verdict.kind == "already_broken":
            return True
    if verdict.kind == "fix" and scope.step not in ("analysis", "test"):
        # A fix calls a pin good, and the error may only have moved to a target outside the scope.
        return True
    if failing:
        # One side had to be built in full, so the commit creates or moves the narrow target.
        return verdict.commit is not None and any(t.scope != t.scope_run for t in _trials_of(case, verdict))
    # The failure never showed. Where that is because analysis fails another way, a full build would end there too.
    bad_end = case.trials_of(verdict.bad_side.subject) if verdict.bad_side else ()
    return not any(trial.result and trial.result.analysed is False for trial in bad_end)


def _trials_of(case: Case, verdict: Verdict) -> list[Trial]:
    return [trial for side in (verdict.good_side, verdict.bad_side) if side for trial in case.trials_of(side.subject)]
