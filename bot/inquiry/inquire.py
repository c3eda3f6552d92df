"""The whole inquiry: the question that was asked, then the questions that follow from its answer."""

from bot.inquiry.case import Case
from bot.inquiry.proof import as_verdict
from bot.inquiry.questions.breaks import find_more_breaks, mention_other_failures
from bot.inquiry.questions.culprit import find_culprit
from bot.inquiry.questions.dependencies import look_inside, unmoved_dependency
from bot.inquiry.questions.fix import find_fix
from bot.inquiry.questions.slowdown import find_slowdowns
from bot.inquiry.questions.toolchains import try_toolchains
from bot.inquiry.questions.verify import verify
from bot.inquiry.questions.workarounds import try_workarounds, with_aftermath
from bot.inquiry.retries import trouble_of
from bot.inquiry.signals import Halted, NewTarget, Unfinished
from bot.inquiry.specs import recipe_for
from bot.inquiry.widening import needs_full_builds
from bot.record.verdict import Verdict
from config.errors import UserError


def inquire(case: Case) -> Verdict:
    """The verdict, or else an `Unfinished` that says what is needed first. The one place that writes the target."""
    while True:
        try:
            return _replay(case)
        except NewTarget as new:
            assert new.target != case.bisection.target, "the replay would never end"
            case.bisection.target = new.target


def _replay(case: Case) -> Verdict:
    try:
        metric = recipe_for(case.request, case.request.environment).metric
    except UserError as error:
        raise case.halt(str(error), setup_error=True) from None
    if metric:
        if case.request.mode == "verify":
            raise case.halt("`verify` takes no metric; search the range from its parent instead.", setup_error=True)
        verdict, follow_ups = find_slowdowns(case, metric), [with_aftermath]
    else:
        ask = {"culprit": find_culprit, "fix": find_fix, "verify": verify}[case.request.mode]
        verdict = ask(case)
        if needs_full_builds(case, verdict):
            case = case.widened(verdict.commit.sha if verdict.commit else None)
            verdict = ask(case)
        follow_ups = [
            find_more_breaks,
            mention_other_failures,
            with_aftermath,
            _name_failing_dependency,
            look_inside,
            try_workarounds,
            try_toolchains,
        ]
    limits_hit = (trouble.reason for trial in case.trials if (trouble := trouble_of(trial, "limit")))
    verdict = _noting(verdict, *case.ends.notes, *limits_hit)
    for follow_up in follow_ups:
        try:
            verdict = follow_up(case, verdict)
        except Halted as halted:
            # What is proven stands, whatever stops a further question.
            verdict = _noting(verdict, halted.reason)
        except Unfinished as unfinished:
            unfinished.progress.so_far = verdict
            raise
    return verdict


def _name_failing_dependency(case: Case, verdict: Verdict) -> Verdict:
    if verdict.failing_dependency:
        return verdict
    return as_verdict(verdict, failing_dependency=unmoved_dependency(case, verdict.failure))


def _noting(verdict: Verdict, *notes: str) -> Verdict:
    return as_verdict(verdict, notes=tuple(dict.fromkeys((*verdict.notes, *notes))))
