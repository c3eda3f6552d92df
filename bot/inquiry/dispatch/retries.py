"""How long to go on: budgets, and retries after trials that were no evidence."""

import math
from collections.abc import Sequence
from itertools import takewhile

from bot.record.bisection import Bisection, Trial
from bot.record.history import Subject
from workers.config.settings import Limits
from workers.trial import Trouble

# So that a large fleet does not multiply the attempts without bound.
_MOST_SLOTS_SHARING = 4
# How much of an attempt each kind of trouble uses up. A lost worker or job says less about the trial than an error.
_WEIGHTS = {"infrastructure": 1.0, "lost": 0.25}


def spent_budget(bisection: Bisection, starting: int, *, build: bool) -> str | None:
    limits = bisection.request.limits
    building = sum(not trial.rerun for trial in bisection.running)
    if build and bisection.builds + building + starting >= limits.builds:
        spent = f"{limits.builds} builds is used up; raise `limits.builds`"
    elif bisection.runs >= limits.test_runs:
        spent = f"{limits.test_runs} test runs is used up; raise `limits.test_runs`"
    elif sum(trial.seconds_spent for trial in bisection.trials) >= limits.hours * 3600:
        spent = f"{limits.hours:g} hours is used up; raise `limits.hours`"
    else:
        return None
    return f"The budget of {spent}, or bisect the narrowed range."


def unfit_slots(trials: Sequence[Trial]) -> dict[str, Trouble]:
    return {trial.slot: trouble for trial in trials if (trouble := trial.trouble("unfit"))}


class Setbacks:
    """The trials of one environment that went wrong for reasons other than their commit."""

    def __init__(self, trials: Sequence[Trial], environment: str, limits: Limits, *, patient: bool = False) -> None:
        """If `patient`, an outage is waited for as long as a missing worker is."""
        self._limits, self._patient = limits, patient
        ended = (t for t in trials if t.result and t.subject.environment == environment)
        self._ended = sorted((t for t in ended if not t.trouble("cancelled")), key=lambda t: -(t.finished or 0))
        # The latest trials, newest first, back to the last one that gave any evidence.
        self._streak = list(takewhile(_wasted, self._ended))
        self._outage_since = min((trial.started for trial in self._streak if trial.met_outage), default=math.inf)
        self.setup_error = next(filter(None, (trial.trouble("setup") for trial in self._ended)), None)
        self.unfit_slots = unfit_slots(self._ended)
        self.troubled_slot = self._streak[0].slot if self._streak else None
        self.latest = self._streak[0].trouble(*_WEIGHTS) if self._streak else None

    @property
    def resume_at(self) -> float:
        """When the pause after the latest faults ends. A lost worker or job is no reason to pause."""
        failed = [trial for trial in self._streak if trial.trouble("infrastructure")]
        if not failed:
            return 0
        # Whether to give up is for `exhausted` to say, so this never counts up to the last attempt.
        failures = min(len(failed), self._limits.attempts - 1)
        return (failed[0].finished or 0) + (self._limits.retry_pause(failures, outage=self._outage(failed[0])) or 0)

    def exhausted(self, subject: Subject) -> Trouble | None:
        """The trouble to stop with, once the attempts are used up; None while another is worth making.

        Faults in a row are counted twice. Those of `subject` alone catch a commit that kills every worker. Those of
        all subjects catch a fault that hits everything, and are shared among the slots that met it, since slots that
        fail at the same moment are one attempt.
        """
        own = list(takewhile(_wasted, (trial for trial in self._ended if trial.subject == subject)))
        slots = len({trial.slot for trial in self._streak})
        for trials, shared_by in ((own, 1), (self._streak, min(max(slots, 1), _MOST_SLOTS_SHARING))):
            counted = (trial for trial in trials if self._outage(trial) is None)
            troubles = [trouble for trial in counted if (trouble := trial.trouble(*_WEIGHTS))]
            if self._limits.retry_pause(sum(_WEIGHTS[trouble.kind] for trouble in troubles) / shared_by) is None:
                return troubles[0]
        return None

    def _outage(self, trial: Trial) -> float | None:
        """How long the outage had lasted when the trial met it. None unless it met one that is still waited out."""
        lasted = (trial.finished or 0) - self._outage_since
        return lasted if self._patient and trial.met_outage and lasted < self._limits.wait_seconds else None


def _wasted(trial: Trial) -> bool:
    return trial.trouble(*_WEIGHTS) is not None and not trial.runs
