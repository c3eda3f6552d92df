"""With no log, learn the target from how the bad end fails, and unlearn it if that was an accident."""

from collections import Counter

from bot.inquiry.case import Case
from bot.inquiry.evidence.judge import diagnoses_of
from bot.inquiry.hunting.track import Track
from bot.inquiry.signals import NewTarget
from bot.record.bisection import Trial
from bot.search import Outcome
from workers.diagnosis import Diagnosis


def commonest_failure(trials: list[Trial]) -> NewTarget | None:
    """The way in which most of a commit's trials fail; of equally common ones, that of most runs of the latest."""
    shown = [(found, trial) for trial in trials for found in diagnoses_of(trial)]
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
        if any(map(diagnoses_of, _trials_at(track, position))):
            return position if above is None else (position + above) // 2
        if track.best(position)[1].conclusive:
            return None
        above = position if position in skipped else above
    return None


def _trials_at(track: Track, position: int) -> list[Trial]:
    return [trial for subject in track.line.subjects(position) for trial in track.case.by_subject.get(subject, ())]


def mistaken_target(case: Case) -> NewTarget | None:
    """What to raise if the trial that the target was learnt from is in doubt, or its commit usually fails otherwise."""
    source = next((trial for trial in case.trials if trial.id == case.bisection.target_trial), None)
    if source is None or case.bisection.target is None:
        return None
    if case.ledger.doubts(source):
        return NewTarget(None, source.id)
    target, usual = case.target(), commonest_failure(case.by_subject[source.subject])
    return usual if usual and not target.sighting(usual.target) else None
