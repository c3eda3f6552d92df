"""Have given subjects tried, where no search is choosing."""

from collections.abc import Mapping, Sequence

from bot.inquiry.case import Case
from bot.inquiry.dispatch.slots import Slots
from bot.inquiry.evidence.judge import Seen, Target
from bot.inquiry.evidence.machines import Machine, machine_of
from bot.inquiry.signals import Unfinished
from bot.record.bisection import Progress, Trial
from bot.record.history import Subject

REPEAT_RUNS = 2


def ask(case: Case, target: Target, runs: Mapping[Subject, int], activity: str) -> Unfinished:
    """What to raise to have each subject built, and tested so many times. All free slots are used."""
    slots = Slots(case, target, next(iter(runs)), runs)
    under_way = {trial.subject for trial in slots.busy}
    waiting = [subject for subject in runs if subject not in under_way]
    orders = [slots.order(slot, each, runs[each]) for slot, each in zip(slots.idle, waiting, strict=False)]
    return slots.proceed(orders, slots.busy, Progress(activity=activity), wants_more=len(waiting) > len(orders))


def ask_again(case: Case, target: Target, subject: Subject, activity: str, *, after: Trial | None = None) -> Unfinished:
    """What to raise to have a subject built anew, on another machine than the trial that it comes `after`, if any."""
    slots = Slots(case, target, subject, [subject])
    avoided = machine_of(after, "test" if after.runs else "build") if after else Machine()
    machine = max(slots.within_reach(), key=lambda each: each != avoided, default=None)
    return slots.repeat(machine, subject, REPEAT_RUNS, Progress(activity=activity), avoid=avoided.nodes)


def sample(case: Case, subjects: Sequence[Subject], target: Target, runs: int, activity: str) -> list[Seen]:
    """What was seen of each subject, once it has had so many runs or turned out unusable. All free slots are used."""
    lacking = {subject: runs - len(case.runs_of(subject)) for subject in subjects}
    if wanted := {each: more for each, more in lacking.items() if more > 0 and not _hopeless(case, each, target)}:
        raise ask(case, target, wanted, activity)
    return [case.seen(subject, target) for subject in subjects]


def visit(case: Case, subject: Subject, target: Target, activity: str) -> Seen:
    """What was seen of a subject, once it has been tried."""
    seen = case.seen(subject, target)
    if not (seen.conclusive or seen.unusable or seen.failure):
        raise ask(case, target, {subject: 1}, activity)
    return seen


def _hopeless(case: Case, subject: Subject, target: Target) -> bool:
    """A switch can make a program eat all memory, so there such trouble is an answer and is not tried again."""
    overwhelmed = subject.variables and any(t.trouble("infrastructure", "limit") for t in case.trials_of(subject))
    return bool(overwhelmed) or case.seen(subject, target).unusable
