"""Between the pure search, which knows only positions, and the slots and what their work costs."""

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bot.inquiry.dispatch.slots import Slots
from bot.inquiry.hunting.track import Track
from bot.inquiry.signals import Unfinished
from bot.record.bisection import Progress
from bot.record.history import XLA, Subject
from bot.record.releases import RELEASES
from bot.search import CHEAPEST_BUILD, Probe, SearchSlot
from bot.search.slots import fit_costs
from workers.host.slot import SlotStatus

# Below this, differences between builds are noise.
_TELLING_SECONDS = 5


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


@dataclass(frozen=True)
class Costs:
    build: float = CHEAPEST_BUILD
    per_commit: float = 0.0
    """Both in test runs."""
    trial_seconds: float | None = None


def measure_costs(track: Track) -> Costs:
    alike = (t for t in track.case.trials if bool(t.subject.prebuilt) == (track.line.repository == RELEASES))
    results = [trial.result for trial in alike if trial.result and not trial.result.trouble]
    results = [result for result in results if not result.reused_from]
    builds = [result.seconds - sum(run.seconds for run in result.runs) for result in results if result.build]
    runs = [run.seconds for result in results for run in result.runs]
    if not builds:
        return Costs()
    typical, trial_seconds = statistics.median(builds), sum(result.seconds for result in results) / len(builds)
    if typical < _TELLING_SECONDS:
        return Costs(trial_seconds=trial_seconds)
    unit = max(statistics.median(runs), typical / 1000) if runs else typical / CHEAPEST_BUILD
    near, slope = fit_costs(list(_moves(track))) or (typical, 0.0)
    return Costs(max(CHEAPEST_BUILD, near / unit), slope / unit, trial_seconds)


def _moves(track: Track) -> Iterator[tuple[int, float]]:
    """Each build's distance from its slot's last one, and its time."""
    last: dict[str, int] = {}
    for trial in track.case.trials:
        if trial.built and trial.result and trial.result.build and (positions := track.positions(trial.subject)):
            if trial.slot in last and trial.result.build.exit_code == 0:
                yield abs(positions[0] - last[trial.slot]), trial.result.build.seconds
            last[trial.slot] = positions[0]
