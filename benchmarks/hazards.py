"""Seeded histories that mix what misleads a bisection: flukes, flakes, bad machines, skipped tests and rollbacks."""

import random
from dataclasses import dataclass, field
from typing import Literal

from benchmarks.histories import pointing_at
from benchmarks.scripted import Call, Reply

SIZE = 64
Step = Literal["build", "test"]
TARGETS: dict[Step, str] = {
    "build": "xla/gpu.cc:7:1: error: use of undeclared identifier 'Stream'",
    "test": "FAILED t.py::test_dot - AssertionError: wrong sum",
}
BROKEN = "xla/cpu.cc:9:1: error: unknown type name 'Thunk'"
ACCIDENT = "ERROR: Could not find a version that satisfies the requirement numpy"
# The chance that a history has each hazard, drawn apart from the others.
CHANCES = {
    "nothing to find": 0.12,
    "one fluke": 0.15,
    "flaky test": 0.25,
    "flaky build": 0.15,
    "bad machine": 0.2,
    "skipped tests": 0.15,
    "broken stretch": 0.15,
    "unmarked rollback": 0.15,
}


@dataclass
class Hazards:
    """A history, and the script that acts it out. An accident prints the target's own error half of the time."""

    seed: int
    step: Step = "build"
    culprit: int | None = None
    log: bool = False
    prior: list[float] = field(default_factory=list)
    slots: int = 1
    names: list[str] = field(default_factory=list)
    accident: str = ACCIDENT
    fluke: int | None = None
    """The call of `step` that fails, counted from 1."""
    bad_rate: float = 1
    good_rate: float = 0
    build_rate: float = 0
    bad_slot: int | None = None
    bad_builds: range = range(0)
    """The builds, counted from 1, during which every slot fails."""
    skipped: range = range(0)
    broken: range = range(0)
    rolled_back: range = range(0)
    """Commits that have the same failure from an earlier cause."""

    def __post_init__(self) -> None:
        self._luck = random.Random(f"luck {self.seed}")

    @property
    def findable(self) -> bool:
        """There is a culprit, both it and its parent can be judged, and some machine works to the end."""
        sides = {self.culprit, (self.culprit or 0) - 1}
        return bool(self.culprit) and not sides & {*self.skipped, *self.broken} and len(self.bad_builds) < SIZE

    def __call__(self, call: Call) -> Reply:
        if call.step == "build" and call.at in self.broken:
            return Reply(1, BROKEN)
        if call.step == "build" and self._luck.random() < self.build_rate:
            return Reply(1, self.accident if self.step == "build" else ACCIDENT)
        if call.step != self.step:
            return Reply()
        count = call.builds if self.step == "build" else call.runs
        if count == self.fluke or call.slot == self.bad_slot or call.builds in self.bad_builds:
            return Reply(1, self.accident)
        if call.at in self.skipped:
            return Reply(untested="the test test_dot was skipped")
        is_bad = call.at in self.rolled_back or (self.culprit is not None and call.at >= self.culprit)
        return (
            Reply(1, TARGETS[self.step])
            if self._luck.random() < (self.bad_rate if is_bad else self.good_rate)
            else Reply()
        )


def plain(seed: int) -> Hazards:
    """A deterministic history. Half have a log, which points to the culprit, to an innocent commit or nowhere."""
    rng = random.Random(f"plain {seed}")
    drawn = Hazards(seed, rng.choice(("build", "test")), culprit := rng.randint(1, SIZE), log=rng.random() < 0.5)
    if suspect := rng.choice((culprit, rng.randint(1, SIZE), None)) if drawn.log else None:
        drawn.prior = pointing_at(SIZE, suspect)
    return drawn


def mixed(seed: int) -> Hazards:
    drawn, rng = plain(seed), random.Random(f"hazards {seed}")
    only_tests = ("flaky test", "skipped tests")
    names = [name for name, chance in CHANCES.items() if rng.random() < chance * (1 + (name in only_tests))]
    drawn.names = [name for name in names if drawn.step == "test" or name not in only_tests]
    drawn.slots, drawn.accident = rng.choice((1, 1, 3)), rng.choice((TARGETS[drawn.step], ACCIDENT))

    def stretch() -> range:
        start = rng.randint(1, SIZE - 2)
        return range(start, min(start + rng.randint(2, 12), SIZE))

    if "nothing to find" in drawn.names:
        drawn.culprit = None
    if "one fluke" in drawn.names:
        drawn.fluke = rng.randint(1, 6 if drawn.step == "build" else 16)
    if "flaky test" in drawn.names:
        drawn.bad_rate, drawn.good_rate = rng.choice(((0.7, 0), (0.3, 0), (1, 0.05), (0.8, 0.05)))
    if "flaky build" in drawn.names:
        drawn.build_rate = rng.choice((0.05, 0.1, 0.2))
    if "bad machine" in drawn.names:
        start, length = rng.randint(2, 7), rng.randint(1, 3)
        kind = rng.choice(("breaks", "heals", "comes and goes", "one worker"))
        drawn.bad_builds = {
            "breaks": range(start, 10_000),
            "heals": range(1, 1 + length),
            "comes and goes": range(start, start + length),
        }.get(kind, range(0))
        if kind == "one worker":
            drawn.slots, drawn.bad_slot = 3, rng.randrange(3)
    if "skipped tests" in drawn.names:
        drawn.skipped = stretch()
    if "broken stretch" in drawn.names:
        drawn.broken = stretch()
    if "unmarked rollback" in drawn.names and (room := (drawn.culprit or SIZE) - 2) >= 1:
        first = rng.randint(1, room)
        drawn.rolled_back = range(first, rng.randint(first, room) + 1)
        if drawn.prior and rng.random() < 0.5:
            drawn.prior = pointing_at(SIZE, first)
    return drawn
