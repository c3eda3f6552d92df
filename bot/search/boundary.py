"""The search for the first position that shows the target."""

from collections.abc import Sequence

import numpy as np

from bot.search import cuts, reruns, skips, verdict
from bot.search.model import Decision, Observation, Probe, Question, SearchSlot
from bot.search.slots import assign, build_cost, free_slots, net_costs, running
from bot.search.state import State, assess
from bot.search.tally import Floats, tally_up

# Until a failure has been seen, a position that is sure to fail is worth this much more than one that is sure to pass.
# It is more for a build's failure, whose proof would have to repeat a whole build that passed too early to count.
_LEAN_OF_A_TEST, _LEAN_OF_A_BUILD = 0.25, 0.5
# Each run made at a position raises the price of more there by this much, so the search leaves one that proves little.
_WEARINESS = 1 / 8


def decide(question: Question, observations: Sequence[Observation], slots: Sequence[SearchSlot]) -> Decision:
    """The conclusion, or else which trials to start and which to stop."""
    state = assess(question, tally_up(question, observations))
    conclusion = verdict.conclude(state)
    cancel = tuple(
        index
        for index, slot in enumerate(slots)
        if slot.running is not None and (conclusion or not _matters(state, slot.running))
    )
    pending = {position for position in running(slots) if _matters(state, position)}
    return Decision(
        conclusion,
        probes=() if conclusion else tuple(_plan(state, free_slots(slots), pending)),
        cancel=cancel,
        candidates=tuple(verdict.candidates(state, conclusion)),
        belief=tuple(state.steering.mass[1:-1].tolist()),
        builds_left=0.0 if conclusion else _builds_left(state),
    )


def _matters(state: State, position: int) -> bool:
    if not 0 <= position <= state.question.size or state.tally.skipped[position]:
        return False
    if position == state.anchor or state.low < position < state.high:
        return True
    return state.question.repeatable and position in state.witnesses


def _builds_left(state: State) -> float:
    mass = state.window_mass
    # Even a sure suspect needs itself and its parent built.
    likeliest = int(mass.argmax())
    unbuilt = np.count_nonzero(state.open[max(likeliest - 1, 0) : likeliest + 1])
    return max(cuts.entropy(mass), float(unbuilt))


def _plan(state: State, free: dict[int, SearchSlot], pending: set[int]) -> list[Probe]:
    """Give the free slots work, the most urgent kind first."""
    probes: list[Probe] = []
    for step in (_show_the_target, _finish_with_held_builds, _narrow, _prove):
        idle = {index: slot for index, slot in free.items() if all(index != probe.slot for probe in probes)}
        if idle:
            probes += step(state, idle, pending | {probe.position for probe in probes})
    return probes


def _show_the_target(state: State, free: dict[int, SearchSlot], pending: set[int]) -> list[Probe]:
    if state.anchor is None or state.anchor in pending:
        return []
    passes = int(state.tally.passes[state.anchor])
    runs = min(max(passes, 4), verdict.CLEAN_RUNS - passes) if state.question.repeatable else 1
    return assign(state.question, {state.anchor: runs}, free)


def _finish_with_held_builds(state: State, free: dict[int, SearchSlot], pending: set[int]) -> list[Probe]:
    if not state.question.repeatable or not state.open.any():
        return []
    held = {slot.near for slot in free.values() if slot.holds and slot.near is not None} - pending
    batches = {
        position: reruns.runs_before_leaving(
            state.steering, state.judging, position, build_cost(state.question), verdict.DOUBT
        )
        for position in held
        if _matters(state, position)
    }
    return assign(state.question, {position: runs for position, runs in batches.items() if runs}, free)


def _narrow(state: State, free: dict[int, SearchSlot], pending: set[int]) -> list[Probe]:
    if not state.open.any():
        return []
    question, mass = state.question, state.window_mass
    # A position that many runs have left in doubt is unlikely to be settled by more, so they count against it.
    cost = np.min([net_costs(question, slot, mass) for slot in free.values()], axis=0) + state.tally.runs
    positions = _cuts(state, cost, pending, len(free))
    batches = {at: reruns.first_batch(state.steering, at) if question.repeatable else 1 for at in positions}
    return assign(question, batches, free, keep=state.witnesses)


def _cuts(state: State, cost: Floats, pending: set[int], count: int) -> list[int]:
    tally, mass = state.tally, state.window_mass
    edges = skips.edge_mass(mass, tally.broken, state.usable, state.open, state.low, state.high)
    if edges is not None:
        # In the search for a stretch's ends a skip tells as much as a result, so it is a cut like any other.
        return cuts.best_cuts(edges, state.open, 1 / cost, {*pending, *np.flatnonzero(tally.skipped).tolist()}, count)
    if count > 1 or pending:
        return cuts.best_cuts(mass, state.open, state.usable / cost, pending, count)
    # A proof starts with a failure, and that also tells how often the target shows, so a suspect goes first.
    worth = _LEAN_OF_A_TEST if state.question.repeatable else _LEAN_OF_A_BUILD
    lean = 1 + worth * state.steering.bad * (not tally.fails[:-1].any())
    return [cuts.best_cut(mass, state.open, lean * state.usable / cost)]


def _prove(state: State, free: dict[int, SearchSlot], pending: set[int]) -> list[Probe]:
    """With nothing left to narrow, reruns whichever witness adds most certainty for its cost."""
    if state.open.any() or state.anchor is not None or not state.question.repeatable:
        return []
    held = {slot.near for slot in free.values() if slot.holds}
    unseen = verdict.unseen_bad_end(state)
    offers = []
    for position in state.witnesses:
        runs, progress = reruns.proving_batch(state.judging, position, state.low, state.high, verdict.DOUBT)
        ready = position in held or position in pending
        rebuild = 0 if ready else reruns.REBUILD_PENALTY * build_cost(state.question)
        cost = runs + rebuild + _WEARINESS * state.tally.runs[position]
        offers.append((position == unseen, progress / cost, position, runs))
    *_, position, runs = max(offers)
    return [] if position in pending else assign(state.question, {position: runs}, free, keep=state.witnesses)
