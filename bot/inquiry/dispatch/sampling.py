"""Have given subjects tested a given number of times, where no search is choosing."""

from collections.abc import Sequence

from bot.inquiry.case import Case
from bot.inquiry.dispatch.ask import ask
from bot.inquiry.evidence.judge import Seen, Target
from bot.record.bisection import Progress
from bot.record.history import Subject


def sample(case: Case, subjects: Sequence[Subject], target: Target, runs: int, activity: str) -> list[Seen]:
    """What was seen of each subject, once it has had so many runs or turned out unusable. All free slots are used."""
    lacking = {subject: runs - len(case.runs_of(subject)) for subject in subjects}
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
    overwhelmed = subject.variables and any(t.trouble("infrastructure", "limit") for t in case.trials_of(subject))
    return bool(overwhelmed) or case.seen(subject, target).unusable
