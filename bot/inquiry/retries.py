"""How long to go on: budgets, and retries after trials that were no evidence."""

import math
from collections.abc import Sequence
from itertools import takewhile

from bot.record.bisection import Bisection, Trial
from bot.record.history import Subject
from config.settings import Limits
from workers.trial import Trouble

# A dead worker says less about the trial than an error inside it does.
_WEIGHTS = {"infrastructure": 1.0, "lost": 0.25}


def spent_budget(bisection: Bisection, starting: int, *, build: bool) -> str | None:
    limits = bisection.request.limits
    building = sum(not trial.rerun for trial in bisection.running)
    if build and bisection.builds + building + starting >= limits.builds:
        spent = f"{limits.builds} builds is used up; raise `limits.builds`"
    elif bisection.runs >= limits.test_runs:
        spent = f"{limits.test_runs} test runs is used up; raise `limits.test_runs`"
    elif sum(map(seconds_spent, bisection.trials)) >= limits.hours * 3600:
        spent = f"{limits.hours:g} hours is used up; raise `limits.hours`"
    else:
        return None
    return f"The budget of {spent}, or bisect the narrowed range."


def trouble_of(trial: Trial, *kinds: str) -> Trouble | None:
    trouble = trial.result.trouble if trial.result else None
    return trouble if trouble and trouble.kind in kinds else None


def met_outage(trial: Trial) -> bool:
    return bool(trial.result and trial.result.trouble and trial.result.trouble.outage)


def seconds_spent(trial: Trial) -> float:
    """What counts toward a budget of hours."""
    return trial.result.seconds if trial.result and not met_outage(trial) else 0


class Setbacks:
    """The trials of one environment that went wrong for reasons other than their commit."""

    def __init__(self, trials: Sequence[Trial], environment: str, limits: Limits, *, patient: bool = False) -> None:
        """If `patient`, an outage is waited for as long as a missing worker is."""
        self._limits, self._patient = limits, patient
        ended = (t for t in trials if t.result and t.subject.environment == environment)
        self._ended = sorted((t for t in ended if not trouble_of(t, "cancelled")), key=lambda t: -(t.finished or 0))
        self._streak = list(takewhile(_wasted, self._ended))
        self._outage_since = min((trial.started for trial in self._streak if met_outage(trial)), default=math.inf)

    @property
    def setup_error(self) -> Trouble | None:
        return next(filter(None, (trouble_of(trial, "setup") for trial in self._ended)), None)

    @property
    def unfit_slots(self) -> dict[str, Trouble]:
        return {trial.slot: trouble for trial in self._ended if (trouble := trouble_of(trial, "unfit"))}

    @property
    def troubled_slot(self) -> str | None:
        return self._streak[0].slot if self._streak else None

    @property
    def latest(self) -> Trouble | None:
        return trouble_of(self._streak[0], *_WEIGHTS) if self._streak else None

    @property
    def resume_at(self) -> float:
        failed = [trial for trial in self._streak if trouble_of(trial, "infrastructure")]
        if not failed:
            return 0
        ended = failed[0].finished or 0
        if self._is_waited_out(failed[0]):
            return ended + self._limits.pause_in_outage(ended - self._outage_since)
        return ended + self._limits.pause_after(min(len(failed), self._limits.attempts - 1))

    def exhausted(self, subject: Subject) -> Trouble | None:
        """The trouble to stop with, once one subject, or whatever is tried, has failed too often in a row."""
        own = list(takewhile(_wasted, (trial for trial in self._ended if trial.subject == subject)))
        slots = len({trial.slot for trial in self._streak})
        for trials, allowance in ((own, 1), (self._streak, max(1, min(slots, 4)))):
            counted = (trial for trial in trials if not self._is_waited_out(trial))
            troubles = [trouble for trial in counted if (trouble := trouble_of(trial, *_WEIGHTS))]
            if sum(_WEIGHTS[trouble.kind] for trouble in troubles) >= self._limits.attempts * allowance:
                return troubles[0]
        return None

    def _is_waited_out(self, trial: Trial) -> bool:
        in_time = (trial.finished or 0) - self._outage_since < self._limits.wait_seconds
        return self._patient and met_outage(trial) and in_time


def _wasted(trial: Trial) -> bool:
    return trouble_of(trial, *_WEIGHTS) is not None and not (trial.result and trial.result.runs)
