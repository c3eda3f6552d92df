"""The search for the first position that shows the target."""

from collections.abc import Sequence

import numpy as np

from bot.search.model import Conclusion, Decision, Observation, Outcome, Probe, Question, Slot


def decide(question: Question, observations: Sequence[Observation], slots: Sequence[Slot]) -> Decision:
    size = question.size
    seen = {kind: {o.position for o in observations if o.outcome is kind} for kind in Outcome}
    skipped = seen[Outcome.SKIP]
    failed = seen[Outcome.FAIL] - skipped
    low = max(seen[Outcome.PASS] - failed - skipped, default=-1)
    high = min((p for p in failed if p > low), default=size + 1)
    candidates = range(max(low + 1, 1), min(high, size) + 1)
    weights = np.zeros(size + 1)
    weights[candidates] = 1e-4 + np.array(question.prior or [1.0] * size)[[p - 1 for p in candidates]]
    belief = (weights[1:] / (weights.sum() or 1)).tolist()
    untried = [p for p in range(low + 1, high) if p not in skipped]
    if not untried:
        return Decision(_conclusion(low, high, size), candidates=candidates, belief=belief)
    running = {slot.running for slot in slots}
    below = np.cumsum(weights) / (weights.sum() or 1)
    order = sorted(untried, key=lambda p: (not question.target_known and p != untried[-1], abs(below[p] - 0.5)))
    free = [index for index, slot in enumerate(slots) if slot.running is None]
    probes = tuple(map(Probe, free, (p for p in order if p not in running)))
    cancel = tuple(i for i, slot in enumerate(slots) if slot.running is not None and slot.running not in untried)
    return Decision(None, probes, cancel, candidates, belief, float(np.log2(len(untried) + 1)))


def _conclusion(low: int, high: int, size: int) -> Conclusion:
    if high == 0:
        return Conclusion("already_broken")
    if high > size:
        return Conclusion("not_reproduced" if low >= 0 else "range")
    return Conclusion("boundary", high) if high == low + 1 else Conclusion("range")
