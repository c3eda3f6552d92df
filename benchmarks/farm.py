"""Runs the product's search against a simulated history, on workers with a simulated clock."""

from collections import Counter
from dataclasses import dataclass, field

from benchmarks.histories import Answer, History
from bot.search import CHEAPEST_BUILD, Decision, Observation, Outcome, Probe, Question, SearchSlot, decide


@dataclass(frozen=True)
class _Trial:
    probe: Probe
    ends_at: float
    round: int


@dataclass
class Farm:
    """A worker holds only its last build. Every build that starts is counted, cancelled or not."""

    history: History
    workers: int = 1
    repeatable: bool = True
    cost_per_commit: float = 0.0
    observations: list[Observation] = field(default_factory=list)
    built: list[int] = field(default_factory=list)
    clock: float = 0.0
    rounds: int = 0
    """The longest chain of builds in which each started after the one before had reported."""
    _target_known: bool = False
    _attempts: Counter[int] = field(default_factory=Counter)
    _slots: dict[int, SearchSlot] = field(default_factory=dict)
    _trials: dict[int, _Trial] = field(default_factory=dict)

    def search(self) -> Answer:
        while (decision := self._decide()).conclusion is None:
            for slot in decision.cancel:
                self._slots[slot] = SearchSlot(near=self._trials.pop(slot).probe.position)
            for probe in decision.probes:
                self._start(probe)
            if not decision.cancel:
                self._finish_next()
        runs = sum(seen.outcome != Outcome.SKIP for seen in self.observations)
        return Answer(decision.conclusion.kind, decision.candidates, len(self.built), runs, self.rounds)

    def _decide(self) -> Decision:
        history = self.history
        self._target_known = known = self._target_known or history.prior is not None or self._bad_end_failed()
        question = Question(history.size, history.prior, self.repeatable, known, cost_per_commit=self.cost_per_commit)
        # A failure cannot be recognised as the target before the target is known.
        observations = [
            seen if known or seen.outcome != Outcome.FAIL else Observation(seen.position, Outcome.SKIP)
            for seen in self.observations
        ]
        return decide(question, observations, [self._slots.get(slot, SearchSlot()) for slot in range(self.workers)])

    def _bad_end_failed(self) -> bool:
        """Where the bad end skips, the last position that gave a result stands in for it."""
        results = {seen.position for seen in self.observations if seen.outcome != Outcome.SKIP}
        end = self.history.size
        if Observation(end, Outcome.SKIP) in self.observations:
            end = max(results, default=end)
        return Observation(end, Outcome.FAIL) in self.observations

    def _start(self, probe: Probe) -> None:
        slot = self._slots.get(probe.slot, SearchSlot())
        builds = not (slot.holds and slot.near == probe.position)
        seconds = float(probe.runs)
        if builds:
            self.built.append(probe.position)
            distance = self.history.size if slot.near is None else abs(slot.near - probe.position)
            seconds += CHEAPEST_BUILD + self.cost_per_commit * distance
        self._trials[probe.slot] = _Trial(probe, self.clock + seconds, self.rounds + builds)
        self._slots[probe.slot] = SearchSlot(slot.near, slot.holds, probe.position)

    def _finish_next(self) -> None:
        trial = min(self._trials.values(), key=lambda trial: trial.ends_at)
        slot, position = trial.probe.slot, trial.probe.position
        del self._trials[slot]
        self.clock, self.rounds = trial.ends_at, max(self.rounds, trial.round)
        for _ in range(trial.probe.runs):
            self.observations.append(Observation(position, self.history.run(position, self._attempts[position])))
            self._attempts[position] += 1
        self._slots[slot] = SearchSlot(position, holds=self.repeatable and position not in self.history.broken)
