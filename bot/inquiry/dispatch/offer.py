"""The slots that a fleet offers to one bisection."""

from dataclasses import dataclass

from workers.host.slot import SlotStatus


@dataclass(frozen=True)
class Offer:
    everyone: tuple[SlotStatus, ...] = ()
    free: tuple[SlotStatus, ...] = ()
    """The slots that this bisection may build on now."""
    reruns_only: tuple[SlotStatus, ...] = ()
    """Slots that are another's turn, but can first test again what they hold."""
    place: int | None = None
    pause: str | None = None
    """Why no build may start at all."""
