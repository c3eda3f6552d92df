"""Which running trials wait for a GPU or in a cluster's queue, as their slots tell it."""

from collections.abc import Iterable, Mapping

from bot.record.bisection import Trial, Wait
from workers.host.slot import SlotStatus

# Most tests wait a moment for their GPU or their job, which is not worth a line of progress or an edit of a comment.
_SHOWN_AFTER_SECONDS = 2.5


def current_waits(
    running: Iterable[Trial], slots: Iterable[SlotStatus], last: Mapping[str, Wait], now: float
) -> dict[str, Wait]:
    """By trial. A wait whose words change, as Slurm's reason does, is still the same wait."""
    told = {(slot.name, slot.trial): slot.waiting for slot in slots}
    waits = {}
    for trial in running:
        if words := told.get((trial.slot, trial.id)):
            since = last[trial.id].since if trial.id in last else now
            waits[trial.id] = Wait(words=words, since=since, shown=now - since >= _SHOWN_AFTER_SECONDS)
    return waits
