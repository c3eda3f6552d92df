"""Have given subjects tested a given number of times, where no search is choosing."""

from collections.abc import Sequence

from bot.inquiry.case import Case
from bot.inquiry.dispatch.ask import ask
from bot.inquiry.dispatch.retries import trouble_of
from bot.inquiry.evidence.judge import Seen, Target
from bot.inquiry.evidence.outputs import expected_output
from bot.record.bisection import Progress
from bot.record.history import Subject
from workers.trial import StepResult

_RUNS_FOR_AN_OUTPUT = 2


def runs_of(case: Case, subject: Subject) -> list[StepResult]:
    return [run for trial in case.by_subject.get(subject, ()) if trial.result for run in trial.result.runs]


def sample(case: Case, subjects: Sequence[Subject], target: Target, runs: int, activity: str) -> list[Seen]:
    """What was seen of each subject, once it has had so many runs or turned out unusable. All free slots are used."""
    lacking = {subject: runs - len(runs_of(case, subject)) for subject in subjects}
    if wanted := {each: more for each, more in lacking.items() if more > 0 and not _hopeless(case, each, target)}:
        raise ask(case, target, wanted, Progress(activity=activity))
    return [case.seen(subject, target) for subject in subjects]


def visit(case: Case, subject: Subject, target: Target, activity: str) -> Seen:
    """What was seen of a subject, once it has been tried."""
    seen = case.seen(subject, target)
    if not (seen.conclusive or seen.unusable or seen.failure):
        raise ask(case, target, {subject: 1}, Progress(activity=activity))
    return seen


def _hopeless(case: Case, subject: Subject, target: Target) -> bool:
    """A switch can make a program eat all memory, so there such trouble is an answer and is not tried again."""
    trials = case.by_subject.get(subject, ())
    overwhelmed = subject.variables and any(trouble_of(trial, "infrastructure", "limit") for trial in trials)
    return bool(overwhelmed) or case.seen(subject, target).unusable


def learn_output(case: Case, good: Subject | None) -> None:
    """For `--same-output`: run the good end first, and make sure that its output can be compared at all."""
    if not case.request.same_output:
        return
    if good is None:
        raise case.halt("--same-output compares with the good end's output; give --good.", setup_error=True)
    target = Target(has_test=True, step="test")
    sample(case, [good], target, _RUNS_FOR_AN_OUTPUT, "Taking the good end's output")
    runs = runs_of(case, good)[:_RUNS_FOR_AN_OUTPUT]
    if expected_output(case.bisection) is None:
        failure = case.seen(good, target).failure
        how = f"fails ({failure.error[:200]})" if failure else "is skipped"
        raise case.halt(f"The good end {how}, so it has no output to compare with; give another.", setup_error=True)
    if differing := next((run.diagnosis for run in runs if run.diagnosis), None):
        raise case.halt(
            f"Two runs of the good end differ ({differing.key.error}); "
            "have the test print nothing that varies, or use --fail-on.",
            setup_error=True,
        )
