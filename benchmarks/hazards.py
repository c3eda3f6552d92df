"""Seeded histories that mix what misleads a bisection: flukes, flakes, bad machines, skipped tests and rollbacks."""

import random
from dataclasses import dataclass, field, replace
from typing import Literal

from benchmarks.histories import pointing_at
from benchmarks.scripted import FIRST_TREE, Call, Reply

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
    "no build cache": 0.25,
}
# Each history is also of at most one of these kinds, with this chance.
KINDS = {
    "culprit in the consumer": 0.07,
    "tree follows an API change": 0.07,
    "alternating builds": 0.05,
    "random failures, no culprit": 0.05,
    "slowdown": 0.07,
    "false cure": 0.05,
}
_OWN_COMMITS = 6
# In seconds: a slot's first build, that of a commit which it has built before, any other build, and a test run.
_COLD, _WARM, ORDINARY, _RUN = 3000, 40, 600, 20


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
    cached: bool = True
    """Otherwise every build takes as long as an ordinary one."""
    pins: list[int] = field(default_factory=list)
    """The pin of each of the consumer's commits, if there is a consumer."""
    own_culprit: int | None = None
    api_change: int | None = None
    """The trees from the pin update on build only from this commit on, and the others only before it."""
    alternating: int | None = None
    """Every build whose count has this parity fails."""
    slower_by: float = 0
    """If set, the test prints a time of about 100, which the culprit raises by this much."""
    drift: float = 0
    """What each run adds to that time."""
    lull: int = 0
    """A revert is tried, which cures nothing. But as it is first built, the failure stops for so many builds."""

    def __post_init__(self) -> None:
        self._luck = random.Random(f"luck {self.seed}")
        self._built: set[tuple[int, int, int, bool]] = set()
        self._lull_began: int | None = None

    @property
    def answer(self) -> int | None:
        """The only commit that may be named."""
        return FIRST_TREE + self.own_culprit if self.own_culprit else self.culprit

    @property
    def findable(self) -> bool:
        """There is a culprit, both it and its parent can be judged, and some machine works to the end."""
        # In a lull of two builds or more, the bad end itself is seen to pass.
        if len(self.bad_builds) >= SIZE or self.alternating is not None or self.lull >= 2 or self.drift:
            return False
        if self.own_culprit:
            moves_the_pin = self.pins[self.own_culprit] != self.pins[self.own_culprit - 1]
            return not (self.api_change and moves_the_pin)
        sides = {self.culprit, (self.culprit or 0) - 1}
        return self.culprit not in (None, self.api_change) and not sides & {*self.skipped, *self.broken}

    def __call__(self, call: Call) -> Reply:
        return replace(self._reply(call), seconds=self._seconds(call))

    def _seconds(self, call: Call) -> float:
        if call.step == "test":
            return _RUN
        if not self.cached:
            return ORDINARY
        is_cold = all(slot != call.slot for slot, *_ in self._built)
        build = call.slot, call.at, call.tree, call.patched
        seconds = _COLD if is_cold else _WARM if build in self._built else ORDINARY
        self._built.add(build)
        return seconds

    def _reply(self, call: Call) -> Reply:
        if call.patched and self._lull_began is None:
            self._lull_began = call.builds
        if self._lull_began is not None and call.builds < self._lull_began + self.lull:
            return Reply()
        if call.step == "build" and self.api_change and (self.pins[call.tree] > 0) != (call.at >= self.api_change):
            return Reply(1, BROKEN)
        if call.step == self.step and call.builds % 2 == self.alternating:
            return Reply(1, TARGETS[self.step])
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
        is_bad |= self.own_culprit is not None and call.tree >= self.own_culprit
        if self.slower_by:
            return Reply(value=self._luck.gauss(100, 2) + self.slower_by * is_bad + self.drift * call.runs)
        fails = self._luck.random() < (self.bad_rate if is_bad else self.good_rate)
        return Reply(1, TARGETS[self.step]) if fails else Reply()


def plain(seed: int) -> Hazards:
    """A deterministic history. Half have a log, which points to the culprit, to an innocent commit or nowhere."""
    rng = random.Random(f"plain {seed}")
    drawn = Hazards(seed, rng.choice(("build", "test")), culprit := rng.randint(1, SIZE), log=rng.random() < 0.5)
    if suspect := rng.choice((culprit, rng.randint(1, SIZE), None)) if drawn.log else None:
        drawn.prior = pointing_at(SIZE, suspect)
    return drawn


def mixed(seed: int) -> Hazards:
    drawn, rng = plain(seed), random.Random(f"hazards {seed}")
    kind = rng.choices([*KINDS, None], [*KINDS.values(), 1 - sum(KINDS.values())])[0]
    if kind == "slowdown":
        drawn.step, drawn.log, drawn.prior = "test", False, []
    only_tests = ("flaky test", "skipped tests")
    names = [name for name, chance in CHANCES.items() if rng.random() < chance * (1 + (name in only_tests))]
    drawn.names = [name for name in names if drawn.step == "test" or name not in only_tests]
    if kind == "slowdown":
        drawn.names = [name for name in drawn.names if name != "flaky test"]
    drawn.cached = "no build cache" not in drawn.names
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
        fault = rng.choice(("breaks", "heals", "comes and goes", "one worker"))
        drawn.bad_builds = {
            "breaks": range(start, 10_000),
            "heals": range(1, 1 + length),
            "comes and goes": range(start, start + length),
        }.get(fault, range(0))
        if fault == "one worker":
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
    if kind:
        _make_it(drawn, kind, rng)
    return drawn


def _make_it(drawn: Hazards, kind: str, rng: random.Random) -> None:
    drawn.names.append(kind)
    if kind == "slowdown":
        drawn.slower_by, drawn.drift = rng.choice((8, 20, 100)), rng.choice((0, 0, 0, 0.3))
    elif kind == "false cure":
        drawn.lull = rng.choice((1, 2, 3, 10_000))
    elif kind == "alternating builds":
        drawn.alternating = rng.randrange(2)
        drawn.culprit = rng.choice((None, drawn.culprit))
    elif kind == "random failures, no culprit":
        drawn.culprit, drawn.rolled_back = None, range(0)
        drawn.step, drawn.accident, drawn.build_rate = "build", TARGETS["build"], rng.choice((0.1, 0.2, 0.3, 0.5))
    own = kind == "culprit in the consumer" or (
        kind in ("slowdown", "tree follows an API change") and rng.random() < 0.4
    )
    if own or kind == "tree follows an API change":
        update = rng.randint(1, _OWN_COMMITS)
        drawn.pins = [SIZE * (number >= update) for number in range(_OWN_COMMITS + 1)]
    if kind == "tree follows an API change":
        drawn.api_change = rng.choice((drawn.culprit, None, None, None)) or rng.randint(1, SIZE)
    elif own and update > 1 and rng.random() < 0.5:
        drawn.pins[update - 1] = SIZE // 2
    if own and drawn.culprit:
        drawn.culprit, drawn.own_culprit = None, rng.randint(1, _OWN_COMMITS)
        drawn.rolled_back = drawn.skipped = drawn.broken = range(0)
