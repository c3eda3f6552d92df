"""Check a step in a metric by measuring its sides again in turn, on one machine: after, before, and after once more.

A machine that drifts makes whatever was measured last look slower. It cannot do so for both the first and the last.
"""

from dataclasses import dataclass, field

from bot.inquiry.dispatch.ask import SlotPlanner
from bot.inquiry.evidence.machines import Machine, machine_of
from bot.inquiry.hunting.track import Track
from bot.inquiry.signals import Unfinished
from bot.record.bisection import Progress, Trial
from bot.search import Shift
from bot.search.comparison import compare
from bot.search.metric import BATCH, Span

# The search has found the step at a far stricter level, so this only has to tell it from no step at all.
_SIGNIFICANT = 0.05
# The share of the size first measured that must still be there.
_LEAST_SHARE = 1 / 3
_FEWEST_SAMPLES = 4


@dataclass
class Remeasured:
    """What the repeats on a track say. A first step that does not hold discredits all that was measured before."""

    first: int = 0
    """The index of the first trial that is still believed."""
    drifted: list[str] = field(default_factory=list)
    """The machine of each repeat that discredited earlier trials."""
    checked: dict[Span, str | None] = field(default_factory=dict)
    """For each step checked since, the machine on which it held, or None."""
    pending: dict[Machine, tuple[int, Trial]] = field(default_factory=dict)
    """For each machine, the repeat that may be the side before a step, with its position."""


def remeasured(track: Track, sign: int) -> Remeasured:
    found = Remeasured()
    astray = track.case.measuring.astray
    for index, trial in enumerate(track.case.trials):
        is_batch = trial.repeat and trial.id not in astray and len(_values([trial], sign)) >= _FEWEST_SAMPLES
        if not (is_batch and (at := track.positions(trial.subject))):
            continue
        before, earlier = found.pending.pop(machine := _machine(trial), (None, trial))
        if before is None or before >= at[0]:
            found.pending[machine] = at[0], trial
        elif _holds([t for t in track.case.trials[found.first : index] if t.id not in astray], earlier, trial, sign):
            found.checked[before, at[0]] = machine.name
        elif any(found.checked.values()):
            found.checked[before, at[0]] = None
        else:
            found = Remeasured(index + 1, [*found.drifted, machine.name])
    return found


def _holds(trials: list[Trial], before: Trial, after: Trial, sign: int) -> bool:
    searched = [
        _values([t for t in trials if t.subject == side.subject and not t.repeat], sign) for side in (before, after)
    ]
    first = _values([t for t in trials if (t.subject, _machine(t)) == (after.subject, _machine(after))], sign)
    if not (first and all(searched)):
        return False
    least = _LEAST_SHARE * compare(*searched).size
    changes = (compare(_values([before], sign), slower) for slower in (first, _values([after], sign)))
    return all(change.p_value <= _SIGNIFICANT and change.size >= least for change in changes)


def _machine(trial: Trial) -> Machine:
    return machine_of(trial, "test")


def _values(trials: list[Trial], sign: int) -> tuple[float, ...]:
    runs = (run for trial in trials if trial.result for run in trial.result.runs)
    return tuple(sorted(sign * run.value for run in runs if run.value is not None and not run.untested))


def measure_again(track: Track, found: Remeasured, shift: Shift) -> Unfinished:
    """What to raise for the next of a step's three measurements."""
    before, after = (track.best(position)[0] for position in (shift.before, shift.after))
    measured = {_machine(trial) for trial in track.case.by_subject[after] if _values([trial], 1)}
    begun = {machine for machine, (position, _) in found.pending.items() if position == shift.before} & measured
    reachable = SlotPlanner(track, after).within_reach(measured)
    machine = max(reachable, key=lambda each: (each in begun, each in measured), default=None)
    subject = before if machine in measured - begun else after
    runs = max(BATCH, len(_values([trial for trial in track.case.by_subject[subject] if not trial.repeat], 1)))
    return SlotPlanner(track, subject).repeat(
        machine, runs, Progress(activity="Measuring both sides again"), step="test"
    )
