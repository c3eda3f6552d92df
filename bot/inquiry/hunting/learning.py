"""With no log, learn the target from how the bad end fails, and unlearn it if that was an accident."""

from collections import Counter
from itertools import takewhile

from bot.inquiry.case import Case
from bot.inquiry.hunting.track import Track
from bot.inquiry.signals import NewTarget
from bot.record.bisection import Trial
from bot.search import Outcome
from workers.diagnosis import Diagnosis, Failure
from workers.diagnosis.contrast import is_printed
from workers.diagnosis.signature import normalise


def commonest_failure(trials: list[Trial]) -> NewTarget | None:
    """The way in which most of a commit's trials fail; of equally common ones, that of most runs of the latest."""
    shown = [(found, trial) for trial in trials for found in trial.diagnoses]
    runs = Counter(found.key.signature for found, _ in shown)
    in_trials = Counter(signature for signature, _ in {(found.key.signature, trial.id) for found, trial in shown})

    def rank(each: tuple[Diagnosis, Trial]) -> tuple[int, float, int]:
        signature = each[0].key.signature
        return in_trials[signature], each[1].started, runs[signature]

    best = max(shown, key=rank, default=None)
    return NewTarget(best[0], best[1].id) if best else None


def stand_in_for_bad_end(track: Track) -> int | None:
    """The position to learn the target from: the bad end, or the last one before it that does not skip.

    A failure further back may have been mended since. So unless the next position is known to skip, the answer is a
    position between the two that has yet to be built.
    """
    skipped = {seen.position + track.start for seen in track.observations() if seen.outcome is Outcome.SKIP}
    above = None
    for position in sorted(track.visited, reverse=True):
        if position != track.end and above is None:
            return None
        if any(trial.diagnoses for trial in track.trials_at(position)):
            return position if above is None else (position + above) // 2
        if track.best(position)[1].conclusive:
            return None
        above = position if position in skipped else above
    return None


def better_target(case: Case) -> NewTarget | None:
    """What to raise where the trials say more about the failure to seek than what it was taken from."""
    source = next((trial for trial in case.trials if trial.id == case.bisection.target_trial), None)
    if case.bisection.target is None:
        return _recurring_fault(case)
    if case.bisection.target == case.request.target:
        return _in_a_trials_words(case)
    if source is None:
        return None
    if case.ledger.doubts(source):
        return NewTarget(case.request.target, source.id)
    usual = commonest_failure(case.trials_of(source.subject))
    is_other = usual and usual.target != case.bisection.target and not case.target().sighting(usual.target)
    return usual if is_other and case.request.target is None else None


def _in_a_trials_words(case: Case) -> NewTarget | None:
    """A log may show its error only in another job's wrappers, or cut into lines. A trial shows it as others will."""
    target = case.target()
    if not target.failures:
        return None
    logged, finished = target.failures[0], list(takewhile(lambda trial: trial.result, case.trusted))
    steps = [step for trial in case.trusted for _, step in trial.steps]
    harmless = is_printed(logged, frozenset(mark for step in steps for mark in step.printed))
    may_pass_another_on = logged.kind == "test" and not logged.test
    for trial in finished:
        for diagnosis in trial.diagnoses:
            shown = target.sighting(diagnosis)
            if shown or _is_wrapped_in(diagnosis.key, logged.excerpt):
                is_clearer = not shown or logged.weak or harmless or may_pass_another_on
                return NewTarget(diagnosis, trial.id) if is_clearer and diagnosis != case.bisection.target else None
    return None


def _is_wrapped_in(failure: Failure, excerpt: str) -> bool:
    """Whether the error is there once the lines are joined, at a column or between words, and in no one of them."""
    error, lines = normalise(failure.error).replace(" ", ""), excerpt.split("\n")

    def holds(text: str) -> bool:
        return error in normalise(text).replace(" ", "")

    return (holds("".join(lines)) or holds(" ".join(lines))) and not any(map(holds, lines))


def _recurring_fault(case: Case) -> NewTarget | None:
    """What looks like the machine's fault at every attempt may come and go with a commit, so it is sought."""
    recent = [trial for trial in case.trials if trial.result][-case.request.limits.attempts :]
    troubles = [trial.result.trouble for trial in recent if trial.result]
    faults = [trouble.diagnosis for trouble in troubles if trouble and trouble.diagnosis]
    is_alike = len({fault.key.signature for fault in faults}) == 1
    return NewTarget(faults[-1]) if len(faults) == case.request.limits.attempts and is_alike else None
