"""Have given subjects tested a given number of times, where no search is choosing."""

from collections.abc import Sequence

from bot.inquiry.case import Case
from bot.inquiry.dispatch.ask import SlotPlanner
from bot.inquiry.dispatch.retries import trouble_of
from bot.inquiry.evidence.judge import Seen, Target
from bot.inquiry.evidence.outputs import expected_output
from bot.inquiry.hunting.track import Track, line_of
from bot.record.bisection import Progress
from bot.record.history import Subject
from bot.search import Probe
from workers.git.repository import Commit
from workers.trial import StepResult

_RUNS_FOR_AN_OUTPUT = 2


def runs_of(case: Case, subject: Subject) -> list[StepResult]:
    return [run for trial in case.by_subject.get(subject, ()) if trial.result for run in trial.result.runs]


def sample(case: Case, subjects: Sequence[Subject], target: Target, runs: int, activity: str) -> list[Seen]:
    """What was seen of each subject, once it has had so many runs or turned out unusable. All free slots are used."""
    lacking = {subject: runs - len(runs_of(case, subject)) for subject in subjects}
    wanted = [subject for subject, more in lacking.items() if more > 0 and not _hopeless(case, subject, target)]
    if not wanted:
        return [case.seen(subject, target) for subject in subjects]
    line = line_of(wanted, [Commit(sha=subject.xla) for subject in wanted])
    planner = SlotPlanner(Track(case, line, target), wanted[0])
    slots = planner.slots
    idle = (index for index, slot in enumerate(slots) if slot.running is None)
    waiting = (at for at in range(len(wanted)) if all(slot.running != at for slot in slots))
    probes = [Probe(index, at, lacking[wanted[at]]) for index, at in zip(idle, waiting, strict=False)]
    raise planner.proceed(probes, (), Progress(activity=activity))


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
