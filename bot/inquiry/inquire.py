"""The whole inquiry: the question that was asked, then the questions that follow from its answer."""

from functools import partial

from bot.history.releases import ends_between
from bot.inquiry.case import Case
from bot.inquiry.hunting.learning import better_target
from bot.inquiry.proof.doubts import replay_one_trial
from bot.inquiry.questions.breaks import find_more_breaks, mention_other_failures
from bot.inquiry.questions.commands import check_commands, learn_output
from bot.inquiry.questions.culprit import find_culprit
from bot.inquiry.questions.dependencies import look_inside, with_failing_dependency
from bot.inquiry.questions.fix import find_fix
from bot.inquiry.questions.remarks import with_remarks
from bot.inquiry.questions.toolchains import try_toolchains
from bot.inquiry.questions.triage import triage_releases
from bot.inquiry.questions.verify import verify
from bot.inquiry.questions.workarounds import try_workarounds, with_aftermath
from bot.inquiry.signals import Drifted, Halted, NewTarget, Unfinished
from bot.record.bisection import Bisection, Drift
from bot.record.verdict import Verdict
from bot.specs.recipes import recipe_for
from workers.config.errors import UserError


def inquire(case: Case) -> Verdict:
    """The verdict, or else an `Unfinished` that says what is needed first. The one place that writes the record."""
    while True:
        try:
            return _replay(case)
        except NewTarget as new:
            _retarget(case.bisection, new)
        except UserError as error:
            raise Halted(str(error), setup_error=True) from None
        except Drifted as drifted:
            case.bisection.drifts.append(Drift(machine=drifted.machine, trials=len(case.bisection.trials)))
            case = Case(case.bisection, case.offer, case.now)


def _retarget(bisection: Bisection, new: NewTarget) -> None:
    assert new.target != bisection.target, "the replay would never end"
    if new.trial and bisection.target:
        # The rankings were made for a target that was learnt by mistake.
        for line in bisection.history.lines.values():
            line.ranking = None
    bisection.target, bisection.target_trial = new.target, new.trial or bisection.target_trial


def _replay(case: Case) -> Verdict:
    recipe_for(case.request, case.request.environment)  # A wrong request fails here, before anything is read or built.
    if better := better_target(case):
        raise better
    replay_one_trial(case)
    if (package := case.request.package) is None:
        learn_output(case, case.ends.good_subject)
        return _by_building(case)
    verdict = triage_releases(case, package)
    if verdict.commit or not (package.builds and (triage := verdict.triage) and triage.sources):
        return verdict
    try:
        # The two releases' commits are the ends of the search by source builds.
        read = partial(ends_between, good=triage.sources[0], bad=triage.sources[1])
        case.need_field("the pins", case.history, "ends", read)
        return _by_building(case.from_source()).but(triage=triage)
    except Unfinished as unfinished:
        unfinished.progress.triage = triage
        raise


def _by_building(case: Case) -> Verdict:
    ask = {"culprit": find_culprit, "fix": find_fix, "verify": verify}[case.request.mode]
    verdict = ask(case)
    if _needs_full_builds(case, verdict):
        case = case.widened(verdict.commit.sha if verdict.commit else None)
        verdict = ask(case)
    verdict = check_commands(case, verdict)
    follow_ups = [find_more_breaks, _with_suspects, mention_other_failures, with_aftermath]
    follow_ups += [with_failing_dependency, look_inside, try_workarounds, try_toolchains]
    for follow_up in (with_remarks, *([with_aftermath] if case.target().worse else follow_ups), with_remarks):
        try:
            verdict = follow_up(case, verdict)
        except Halted as halted:
            # What is proven stands, whatever stops a further question.
            verdict = verdict.noting(halted.reason)
        except Unfinished as unfinished:
            unfinished.progress.so_far = verdict
            raise
    return verdict


def _with_suspects(case: Case, verdict: Verdict) -> Verdict:
    line, target = case.history.lines.get(verdict.repository), case.bisection.target
    if verdict.kind not in ("range", "cleared") or not (line and target and verdict.candidates):
        return verdict
    return verdict.but(suspects=case.ranking(verdict.repository, target).best_among(verdict.candidates))


def _needs_full_builds(case: Case, verdict: Verdict) -> bool:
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
        sides = filter(None, (verdict.good_side, verdict.bad_side)) if verdict.commit else ()
        return any(trial.scope != trial.scope_run for side in sides for trial in case.trials_of(side.subject))
    # The failure never showed. Where that is because analysis fails another way, a full build would end there too.
    bad_end = case.results_of(verdict.bad_side.subject) if verdict.bad_side else []
    return not any(result.analysed is False for result in bad_end)
