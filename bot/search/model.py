"""The search's view of the world: positions on a line, from the good end at 0 to the bad end at `size`.

The boundary is the first position that shows the target. A search for a fix lays its line out newest first, so it
is the same search.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

CHEAPEST_BUILD = 10.0


class Outcome(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    SKIP = "skip"


@dataclass(frozen=True)
class Observation:
    """One test run, or one build when the target is a build failure. A skip rules its position out for good."""

    position: int
    outcome: Outcome
    foreseen: bool = False
    """A skip that was known without a build, and so does not count as effort spent."""


@dataclass(frozen=True)
class Question:
    size: int
    prior: Sequence[float] | None = None
    """How likely each of the positions 1 to `size` is the boundary. It only steers."""
    repeatable: bool = False
    """The target is a test's, which may flake and can be run again without a build."""
    target_known: bool = True
    """If not, the last position that is not skipped must be seen failing, since that defines the target.

    After six builds in a row have skipped there, the search looks for the start of that stretch by halving. The last
    position that was tried and did not skip should then define the target.
    """
    bad_end_seen: bool = True
    """If not, the bad end is tried first: a failure that does not last to it explains nothing."""
    build_cost: float = CHEAPEST_BUILD
    """A build next to a slot's last one, in test runs."""
    cost_per_commit: float = 0.0
    """What each position of distance from a slot's last build adds, in test runs."""


@dataclass(frozen=True)
class SearchSlot:
    near: int | None = None
    """The position that its caches are warm for."""
    holds: bool = False
    """It can run the test at `near` without a build."""
    running: int | None = None
    """The position that it is busy with."""


@dataclass(frozen=True)
class Probe:
    slot: int
    """An index into the slots that the search was given."""
    position: int
    runs: int = 1


@dataclass(frozen=True)
class Conclusion:
    kind: Literal["boundary", "range", "not_reproduced", "already_broken", "flaky"]
    position: int | None = None
    confidence: float = 1.0


@dataclass(frozen=True)
class Decision:
    """Either a conclusion, or what to start and stop. With a free slot and nothing running, never neither."""

    conclusion: Conclusion | None = None
    probes: tuple[Probe, ...] = ()
    cancel: tuple[int, ...] = ()
    """Slots whose running trial no longer matters."""
    candidates: Sequence[int] = ()
    """The positions that may still be the boundary, ascending."""
    belief: Sequence[float] = ()
    """The probability that each of the positions 1 to `size` is the boundary."""
    builds_left: float = 0.0


@dataclass(frozen=True)
class Sample:
    """One measurement, signed so that higher is worse."""

    position: int
    value: float


@dataclass(frozen=True)
class Shift:
    """A step for the worse between the positions `before` and `after`; exact when they are adjacent."""

    before: int
    after: int
    size: float
    """The change in the samples' own unit."""
    low: float
    high: float
    """The 95% confidence interval of `size`."""
    baseline: float
    """The median at `before`."""


@dataclass(frozen=True)
class MetricDecision:
    shifts: tuple[Shift, ...] | None = None
    """None while the search goes on; empty if the ends do not differ for the worse.

    It is also empty if no two positions could be measured, and only then are there still `candidates`.
    """
    probes: tuple[Probe, ...] = ()
    candidates: Sequence[int] = ()
