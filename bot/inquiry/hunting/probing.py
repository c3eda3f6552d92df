"""Between the pure search, which knows only positions, and the slots."""

from collections.abc import Sequence

from bot.inquiry.dispatch.ask import Slots
from bot.inquiry.hunting.track import Track
from bot.inquiry.signals import Unfinished
from bot.record.bisection import Progress
from bot.record.history import XLA, Subject
from bot.search import Probe, SearchSlot
from workers.host.slot import SlotStatus


class Prober:
    def __init__(self, track: Track, example: Subject, *, most: int | None = None) -> None:
        self._track = track
        self._slots = Slots(track.case, track.target, example, track, most=most)

    @property
    def slots(self) -> list[SearchSlot]:
        """The idle slots, then those busy on this track. A probe names its slot by its index here."""
        described = [self._describe(status) for status in self._slots.idle]
        for trial in self._slots.busy:
            position = self._track.positions(trial.subject)[0] - self._track.start
            described.append(SearchSlot(near=position, running=position))
        return described

    def _describe(self, status: SlotStatus) -> SearchSlot:
        track, held = self._track, self._slots.held(status)
        for position in track.positions(held) if held else ():
            if track.next_subject(position) == held:
                return SearchSlot(near=position - track.start, holds=True)
        near = track.line.position_of(status.commit) if track.line.repository == XLA else None
        return SearchSlot(near=near - track.start if near is not None and track.start <= near <= track.end else None)

    def proceed(self, probes: Sequence[Probe], cancel: Sequence[int], progress: Progress) -> Unfinished:
        """What to raise to have the probes made. `cancel` lists the busy slots whose trials no longer matter."""
        slots, orders = self._slots, []
        for probe in probes:
            subject = self._track.next_subject(probe.position + self._track.start)
            orders.append(slots.order(slots.idle[probe.slot], subject, probe.runs))
        going_on = [trial for index, trial in enumerate(slots.busy, len(slots.idle)) if index not in cancel]
        # If every idle slot gets work, one more probably would too, so the bisection queues for it.
        return slots.proceed(orders, going_on, progress, wants_more=len(probes) == len(slots.idle))
