"""The ways in which the inquiry stops short of a verdict."""

from collections.abc import Callable
from dataclasses import dataclass, field

from bot.history.sources import Sources
from bot.record.bisection import Progress
from bot.specs.trials import Order
from workers.diagnosis import Diagnosis
from workers.trial import Need


@dataclass
class Unfinished(Exception):
    progress: Progress = field(default_factory=Progress, kw_only=True)


@dataclass
class NeedsTrials(Unfinished):
    orders: list[Order] = field(default_factory=list)
    keep: set[str] = field(default_factory=set)
    """The running trials that still matter."""
    wants: Need | None = None
    """Set if another slot could be put to use."""
    beyond_fleet: bool = False
    """There are workers, but none has the GPUs that the trials need."""


@dataclass
class NeedsHistory(Unfinished):
    name: str
    read: Callable[[Sources], object]
    """Reads it, and stores it in the record."""


@dataclass
class Halted(Unfinished):
    """No more can be learnt: the budget is spent, the machines keep failing, or the request is wrong."""

    reason: str
    setup_error: bool = False


@dataclass
class Drifted(Exception):
    """A step in the metric did not hold. `inquire` sets the measurements so far aside, and starts again."""

    machine: str


@dataclass
class NewTarget(Exception):
    """The failure to look for was learnt or narrowed. `inquire` stores it and starts again from the top."""

    target: Diagnosis | None
    """None if it has to be learnt again."""
    trial: str | None = None
    """The trial that it was learnt from."""
