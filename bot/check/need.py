"""Something that a consumer needs from XLA, and how it is followed through history."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from bot.check.timeline import Timeline


class Need(ABC):
    """Each kind is a frozen dataclass, so that all uses of one thing share the work."""

    @property
    @abstractmethod
    def name(self) -> str:
        """How a consumer would write it."""

    @property
    @abstractmethod
    def paths(self) -> tuple[str, ...]:
        """The files of XLA that decide whether it is met."""

    @abstractmethod
    def is_met(self, timeline: Timeline, position: int) -> bool: ...

    def successor(self, timeline: Timeline, position: int) -> "Need | None":
        """What took its place at `position`, where it was lost."""
        return None

    def forwards_to(self, timeline: Timeline, position: int) -> "Need | None":
        """What it stands for, if it is now only a forwarding header or an alias."""
        return None

    def is_deprecated(self, timeline: Timeline, position: int) -> bool:
        return False

    def is_surely_missing(self, timeline: Timeline, position: int, lost: int | None) -> bool:
        """False where XLA may provide it in a way that cannot be seen without a build."""
        return True

    def fate(self, timeline: Timeline, position: int, lost: int | None, replacement: "Need | None") -> str:
        """What happened to it, as words that follow its name."""
        if replacement:
            return f"moved to `{replacement.name}`"
        return "was removed" if lost else "does not exist at this pin"


@dataclass(frozen=True)
class Use:
    """One place where the consumer names a need."""

    need: Need
    name: str
    """As it is written there."""
    file: str
    line: int
    certain: bool = True
    """False where the line may never take effect, as under an `#if`."""
    is_flag: bool = False
    group: object = None
    """Shared by the uses in a file among which one thing must not stand twice, as in one list of `deps`."""


def lost_at(need: Need, timeline: Timeline, end: int) -> int | None:
    """For a need that is unmet at `end`, the position since which it has been so. None if it was never met."""
    points = timeline.change_points(need.paths, end)
    return next((point for point in reversed(points) if need.is_met(timeline, point - 1)), None)


def replacement_of(need: Need, timeline: Timeline, end: int) -> Need | None:
    """What to use at `end` in its place, through any number of moves, forwarding headers and aliases."""
    best, seen = None, set()
    current: Need | None = need
    while current and current not in seen:
        seen.add(current)
        if current.is_met(timeline, end):
            best, current = current, current.forwards_to(timeline, end)
        else:
            lost = lost_at(current, timeline, end)
            current = current.successor(timeline, lost) if lost else None
    return best if best != need else None
