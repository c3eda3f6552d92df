"""The slots, as the coordinator sees them: threads for `run`, workers behind Redis for the service."""

from dataclasses import dataclass
from typing import Protocol

from bot.record.bisection import Bisection, Trial
from workers.slot import SlotStatus
from workers.trial import Need, TrialResult, TrialSpec, Trouble

LOST = TrialResult(trouble=Trouble(kind="lost", reason="Workers kept dying during a trial; see their logs."))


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


class Fleet(Protocol):
    def poll(self, trial: Trial) -> TrialResult | None:
        """The result once there is one, or LOST."""

    def offer(self, bisection: Bisection, need: Need) -> Offer: ...

    def claim(self, slot: str, bisection: Bisection) -> bool: ...

    def start(self, slot: str, spec: TrialSpec, bisection: Bisection) -> None: ...

    def stop(self, trial: Trial) -> None: ...

    def settle(self, bisection: Bisection, ended: list[Trial], wants: Need | None) -> None:
        """The record is saved: forget `ended`, free the slots it no longer uses, and queue it if it `wants` more."""
