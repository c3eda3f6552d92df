"""What a position costs on a slot, and which slot gets which."""

import statistics
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from bot.search.model import CHEAPEST_BUILD, Probe, Question, SearchSlot
from bot.search.tally import Floats

_CLEAR_SUSPECT = 0.2

_TELLING_CORRELATION = 0.5


def free_slots(slots: Sequence[SearchSlot]) -> dict[int, SearchSlot]:
    return {index: slot for index, slot in enumerate(slots) if slot.running is None}


def running(slots: Sequence[SearchSlot]) -> set[int]:
    return {slot.running for slot in slots if slot.running is not None}


def build_cost(question: Question) -> float:
    return max(question.build_cost, CHEAPEST_BUILD)


def costs(question: Question, slot: SearchSlot) -> Floats:
    """What a first run at each position costs on the slot, in test runs."""
    positions = np.arange(question.size + 1)
    distance = np.full(len(positions), question.size) if slot.near is None else np.abs(positions - slot.near)
    cost = 1 + build_cost(question) + max(question.cost_per_commit, 0) * distance
    return np.where((positions == slot.near) & slot.holds, 1.0, cost)


def net_costs(question: Question, slot: SearchSlot, mass: Floats) -> Floats:
    """The costs, less the travel toward the boundary that the slot would have to make later anyway."""
    if slot.near is None or mass.max() >= _CLEAR_SUSPECT * mass.sum():
        # A clear suspect is worth the whole way at once.
        return costs(replace(question, cost_per_commit=0), slot)
    below = np.cumsum(mass)[:-1] / mass.sum()
    still_to_go = np.cumsum(np.concatenate([[0], 2 * below[:-1] - 1]))
    # From outside the line, every way leads through the nearer end.
    near = min(max(slot.near, 0), question.size)
    return np.asarray(costs(question, slot) + max(question.cost_per_commit, 0) * (still_to_go - still_to_go[near]))


def assign(
    question: Question, batches: Mapping[int, int], free: Mapping[int, SearchSlot], keep: Collection[int] = ()
) -> list[Probe]:
    """Gives each position its cheapest free slot, sparing where it can those that hold one in `keep`."""
    offers = []
    for index, slot in free.items():
        cost = costs(question, slot)
        for position in batches:
            evicts = slot.holds and slot.near in keep and slot.near != position
            offers.append((evicts, cost[position], index, position))
    probes: list[Probe] = []
    for _, _, index, position in sorted(offers):
        if all(index != probe.slot and position != probe.position for probe in probes):
            probes.append(Probe(index, position, batches[position]))
    return probes


def fit_costs(moves: list[tuple[int, float]]) -> tuple[float, float] | None:
    """From builds' distances and times: the time of a near build, and what each commit adds. None if unrelated."""
    distances, seconds = [distance for distance, _ in moves], [spent for _, spent in moves]
    if len(set(distances)) < 2 or len(set(seconds)) < 2:
        return None
    if statistics.correlation(distances, seconds) < _TELLING_CORRELATION:
        return None
    slope, intercept = statistics.linear_regression(distances, seconds)
    return max(intercept, min(seconds) / 2), slope
