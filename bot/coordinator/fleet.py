"""The slots, as the coordinator sees them: threads for `run`, workers behind Redis for the service."""

from typing import Protocol

from bot.inquiry.case import Offer
from bot.record.bisection import Bisection, Trial
from workers.trial import Need, TrialResult, TrialSpec, Trouble

LOST = TrialResult(trouble=Trouble(kind="lost", reason="Workers kept dying during a trial; see their logs."))


class Fleet(Protocol):
    def poll(self, trial: Trial) -> TrialResult | None:
        """The result once there is one, or LOST."""

    def offer(self, bisection: Bisection, need: Need) -> Offer: ...

    def claim(self, slot: str, bisection: Bisection) -> bool: ...

    def start(self, slot: str, spec: TrialSpec, bisection: Bisection) -> None: ...

    def stop(self, trial: Trial) -> None: ...

    def settle(self, bisection: Bisection, ended: list[Trial], wants: Need | None) -> None:
        """The record is saved: forget `ended`, free the slots it no longer uses, and queue it if it `wants` more."""
