"""The search for steps in a measured number."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

import numpy as np

from bot.search import cuts, skips
from bot.search.belief import boundary_prior
from bot.search.comparison import Comparison, compare
from bot.search.model import MetricDecision, Probe, Question, Sample, SearchSlot, Shift
from bot.search.slots import assign, free_slots, running
from bot.search.tally import Mask

BATCH = 8
MOST_SAMPLES = 48
_SIGNIFICANT = 0.001
_UNREMARKABLE = 0.1
_UNREMARKABLE_ENDS = 0.25
# As shares of the change between the ends.
_SMALLEST_STEP = 1 / 10
_SUSPICIOUS_STEP = 1 / 3
# A fall within this share of an earlier step's size is taken for the undoing of that step.
_SAME_SIZE = 0.3

Span = tuple[int, int]


@dataclass(frozen=True)
class _Line:
    size: int
    values: dict[int, tuple[float, ...]]
    skipped: Mask
    prior: Sequence[float] | None

    @property
    def measured(self) -> Mask:
        return np.isin(np.arange(self.size + 1), list(self.values))

    def samples(self, position: int) -> int:
        return len(self.values.get(position, ()))

    def compare(self, span: Span) -> Comparison:
        return compare(self.values[span[0]], self.values[span[1]])

    def shift(self, span: Span) -> Shift:
        change = self.compare(span)
        return Shift(*span, change.size, change.low, change.high, median(self.values[span[0]]))


def decide_metric(
    size: int,
    samples: Sequence[Sample],
    skipped: Collection[int],
    slots: Sequence[SearchSlot],
    prior: Sequence[float] | None = None,
) -> MetricDecision:
    line = _lay_out(size, samples, skipped, prior)
    whole = _candidates([(0, size)])
    ends = skips.outermost(line.skipped, line.measured)
    if ends is None:
        return MetricDecision((), candidates=whole)
    if wanted := _samples_for_ends(line, ends, slots):
        return MetricDecision(probes=_probes(line, wanted, slots), candidates=whole)
    if line.compare(ends).p_value > _SIGNIFICANT:
        return MetricDecision(())
    return _search_between(line, ends, slots)


def _lay_out(size: int, samples: Sequence[Sample], skipped: Collection[int], prior: Sequence[float] | None) -> _Line:
    mask = np.zeros(size + 1, dtype=bool)
    mask[[*skipped, *(sample.position for sample in samples if not math.isfinite(sample.value))]] = True
    values = defaultdict(list)
    for sample in samples:
        if not mask[sample.position]:
            values[sample.position].append(sample.value)
    return _Line(size, {position: tuple(sorted(values[position])) for position in sorted(values)}, mask, prior)


def _samples_for_ends(line: _Line, ends: Span, slots: Sequence[SearchSlot]) -> dict[int, int]:
    if short := {end: BATCH - line.samples(end) for end in ends if line.samples(end) < BATCH}:
        return short
    unsure = _SIGNIFICANT < line.compare(ends).p_value <= _UNREMARKABLE_ENDS
    return _more_samples(line, ends, slots) if unsure else {}


def _more_samples(line: _Line, span: Span, slots: Sequence[SearchSlot]) -> dict[int, int]:
    """Another batch on one side of an unsure span, for a held build if it is not far ahead of the other side."""
    held = {slot.near for slot in slots if slot.holds} | running(slots)
    fewest = min(map(line.samples, span))
    sides = [side for side in span if line.samples(side) < MOST_SAMPLES]
    for side in sides:
        if side in held and line.samples(side) < 2 * fewest:
            return {side: BATCH}
    return {min(sides, key=line.samples): max(BATCH, min(2 * fewest, MOST_SAMPLES - fewest))} if sides else {}


def _search_between(line: _Line, ends: Span, slots: Sequence[SearchSlot]) -> MetricDecision:
    total = line.compare(ends).size
    inside = [position for position in line.values if ends[0] <= position <= ends[1]]
    wanted = {position: BATCH - line.samples(position) for position in inside if line.samples(position) < BATCH}
    spans = list(pairwise(position for position in inside if position not in wanted))
    steps = [span for span in spans if _is_step(line.compare(span), total)]
    unsure = [span for span in spans if span not in steps and _is_unsure(line.compare(span), total)]
    if not steps and not unsure:
        # The ends differ, so the change is somewhere.
        unsure = [max(spans, key=lambda span: line.compare(span).size)]
    for span in unsure:
        wanted |= _more_samples(line, span, slots)
    # A fall after a step may undo it, and hide a later step that lasts, so it is located too.
    falls = [span for span in spans if steps and span > steps[0] and _is_step(line.compare((span[1], span[0])), total)]
    for position in _cuts(line, steps + falls, slots, set(wanted)):
        # What it took to tell the ends apart is about what it takes here.
        wanted[position] = max(BATCH, min(*map(line.samples, ends), MOST_SAMPLES))
    if wanted:
        return MetricDecision(probes=_probes(line, wanted, slots), candidates=_candidates(steps + unsure))
    found = _lasting(line, steps, falls, total) or [ends]
    return MetricDecision(tuple(map(line.shift, found)), candidates=_candidates(found))


def _lasting(line: _Line, steps: list[Span], falls: list[Span], total: float) -> list[Span]:
    """The steps that the falls leave standing. A fall undoes a step of its own size, or else the latest ones."""
    left = {step: line.compare(step).size for step in steps}
    for fall in falls:
        drop = -line.compare(fall).size
        earlier = [step for step in reversed(left) if step < fall]
        twins = [step for step in earlier if abs(left[step] - drop) <= _SAME_SIZE * drop]
        for step in twins[:1] or earlier:
            taken = left[step] if twins else min(drop, left[step])
            left[step], drop = left[step] - taken, drop - taken
            if taken and not _is_step(line.compare((step[0], fall[1])), total):
                left[step] = 0  # What seems to be left of it is noise.
    return [step for step in steps if left[step] >= _SMALLEST_STEP * total]


def _is_step(change: Comparison, total: float) -> bool:
    return change.p_value <= _SIGNIFICANT and change.size >= _SMALLEST_STEP * total


def _is_unsure(change: Comparison, total: float) -> bool:
    if change.size < _SMALLEST_STEP * total:
        return False
    return change.p_value <= _UNREMARKABLE or change.size >= _SUSPICIOUS_STEP * total


def _cuts(line: _Line, steps: list[Span], slots: Sequence[SearchSlot], wanted: set[int]) -> list[int]:
    """New positions to measure inside the steps, for the slots that `wanted` leaves, and those under way."""
    chance = skips.usable_chance(line.skipped, line.measured)
    prior = np.concatenate([[0], boundary_prior(line.size, line.prior), [0]])
    mass, allowed = np.zeros_like(prior), np.zeros_like(line.skipped)
    for before, after in steps:
        worth = skips.worth_trying(line.skipped, chance, before, after)
        allowed |= worth if worth.any() else skips.spot_checks(line.skipped, before, after)
        mass[before + 1 : after + 1] = prior[before + 1 : after + 1] / prior[before + 1 : after + 1].sum()
    if not allowed.any():
        return []
    taken = {*line.values, *np.flatnonzero(line.skipped).tolist()}
    under_way = [position for position in running(slots) if allowed[position]]
    spare = len(free_slots(slots)) - len(wanted - running(slots)) if slots else 1
    return under_way + cuts.best_cuts(
        mass, allowed, np.ones(len(allowed)), {*taken, *under_way}, max(spare, not wanted)
    )


def _probes(line: _Line, wanted: dict[int, int], slots: Sequence[SearchSlot]) -> tuple[Probe, ...]:
    batches = {position: runs for position, runs in wanted.items() if position not in running(slots)}
    return tuple(assign(Question(line.size), batches, free_slots(slots)))


def _candidates(spans: list[Span]) -> tuple[int, ...]:
    return tuple(sorted({position for before, after in spans for position in range(before + 1, after + 1)}))
