"""The one rule: a cause is named only after one machine has seen the failure come and go with that factor alone.

A repeat that disagrees needs no handling here. The ledger then sets the earlier trials aside, and the hunt goes on.
"""

from dataclasses import dataclass, field
from itertools import groupby

from bot.inquiry.case import Case
from bot.inquiry.dispatch.slots import Slots
from bot.inquiry.evidence.judge import judge
from bot.inquiry.evidence.machines import MOST_MOVES, SAME_NODES_REMEDY, Machine, compared_on, sharing_gpus
from bot.inquiry.hunting.boundary import Boundary
from bot.inquiry.hunting.factors import isolate
from bot.inquiry.hunting.track import Track
from bot.inquiry.proof.chance import Order, order_for
from bot.inquiry.proof.comparisons import Comparison, Slower
from bot.inquiry.proof.doubts import check_doubtful
from bot.inquiry.signals import NewTarget
from bot.record.bisection import Progress, StepName, Trial
from bot.record.history import XLA, Line, PatchFailure, Subject
from bot.record.releases import RELEASES
from bot.record.verdict import Evidence, Proven, Verdict

_MOST_RUNS_OF_A_STEP = 300


def prove(boundary: Boundary) -> Verdict:
    """What may be said of a boundary. This is the only way from a search to a named commit."""
    line = boundary.track.line
    check_doubtful(boundary)
    alone, other_factor = isolate(boundary)
    # A range of commits names no cause. A pair of releases does, and so does the size of a slowdown.
    if not (alone.step or alone.slowdown or line.repository == RELEASES):
        return alone.unproven()
    verdict = come_and_go(alone, brief=bool(alone.differences))
    if verdict.proven_on is None or alone.step is None:
        return verdict
    if other_factor and line.repository == XLA and not line.newest_first:
        return verdict.but(kind="already_broken", cause="consumer", candidates=())
    if other_factor:
        return verdict.but(reason=f"The failure comes and goes with the {other_factor.name}, and not with this commit.")
    if alone.differences:
        return verdict.but(together=line.change_at(alone.step))
    return verdict.but(kind="fix" if line.newest_first else "culprit", commit=Proven(line.change_at(alone.step)))


@dataclass
class _Attempt:
    """How far one machine has got with the order."""

    made: list[list[Trial]] = field(default_factory=list)
    """The trials of each step."""
    under_way: list[Trial] = field(default_factory=list)
    """Those of the next step, while they are not yet enough."""


def come_and_go(found: Boundary, activity: str = "Repeating the proof", *, brief: bool = False) -> Verdict:
    """Have one machine see the two sides fail and pass, in the order that `chance` asks for, with no stored result.

    The verdict says which machine it was `proven_on`, and names nothing. A `brief` proof has no optional steps.
    """
    if found.sides is None:
        return found.unproven()
    track, case, (good, bad) = found.track, found.track.case, found.sides
    sides = {"F": bad.subject, "P": good.subject}
    deciding: StepName = "test" if bad.repeated else "build"
    order = order_for(track, good, bad, brief=brief)
    comparison = Slower(track, good, bad) if track.target.worse else Comparison(track, good, bad)
    attempts = _attempts(track, sides, order, comparison, deciding)
    for machine, attempt in attempts.items():
        if order.is_complete(attempt.made):
            comparison.confirm(order.steps, attempt.made, machine.name)
            slots_used = dict.fromkeys(trial.slot for step in attempt.made for trial in step)
            proven_on = machine.name if machine.nodes else "+".join(slots_used)
            return found.unproven().but(proven_on=proven_on, proof_order=order.steps[: len(attempt.made)])
        if sum(len(trial.runs) for trial in attempt.under_way) > _MOST_RUNS_OF_A_STEP:
            return found.unproven("The difference did not show again when both sides were rerun.")

    # A cluster may not give the nodes that a repeat asks for. The proof then goes on where that repeat landed.
    landed = (compared_on(trial, deciding) for trial in case.fresh if trial.repeat and trial.subject in sides.values())
    stays = [machine for machine, _ in groupby(machine for machine in landed if machine.nodes)]
    if len(stays) > MOST_MOVES:
        reason = f"It could not be proven, as the cluster kept giving its repeats other nodes; {SAME_NODES_REMEDY}."
        return found.unproven(reason)

    left_at = {trial.slot: trial.subject for trial in case.trials}

    def lead(machine: Machine) -> tuple[int, bool, bool]:
        made = len(attempts.get(machine, _Attempt()).made)
        return made, left_at.get(machine.slot) == sides[order.steps[made]], machine in attempts

    slots = Slots(case, track.target, bad.subject, sides.values())
    best = max(slots.within_reach(stays[-1:] or attempts), key=lead, default=None)
    attempt = attempts.get(best or Machine(), _Attempt())
    step = order.steps[len(attempt.made)]
    runs = comparison.runs_for(step, attempt.under_way)
    # Each step has a build of its own, since it may be the build that goes wrong now and then.
    rebuild = deciding == "build" or not attempt.under_way
    progress = Progress(activity=activity, line=track.name, candidates=list(found.positions) if track.name else [])
    raise slots.repeat(best, sides[step], runs, progress, step=deciding, rebuild=rebuild)


def _attempts(
    track: Track, sides: dict[str, Subject], order: Order, comparison: Comparison, deciding: StepName
) -> dict[Machine, _Attempt]:
    """Read the trials as steps of the order. The search's own count too, where they happen to fit."""
    attempts: dict[Machine, _Attempt] = {}
    own = (trial for trial in track.case.fresh if trial.subject in sides.values())
    of_the_sides = {trial.id: trial for trial in own if judge([trial], track.target).conclusive}
    for trial in track.case.trials:
        machine = compared_on(trial, deciding)
        if trial.id not in of_the_sides and machine not in attempts:
            continue
        attempt = attempts.setdefault(machine, _Attempt())
        if order.is_complete(attempt.made):
            continue
        step = order.steps[len(attempt.made)]
        doubled = bool(attempt.made) and step == order.steps[len(attempt.made) - 1]
        if trial.id not in of_the_sides or trial.subject != sides[step]:
            if doubled and trial.result and not machine.nodes:
                # An alternating machine cannot give the same result twice in a row, so nothing may come between.
                attempt.made.pop()
                attempt.under_way = []
            continue
        if (doubled and trial.rerun and not attempt.under_way) or _overlaps(trial, attempt, machine):
            continue
        attempt.under_way.append(trial)
        if not comparison.is_made(step, attempt.under_way):
            continue
        attempt.made.append(attempt.under_way)
        attempt.under_way = []
        if deciding == "test" and len(attempt.made) == 1:
            # Any slot with the same GPUs may go on. The one that holds the parent's build then saves a build.
            for other in sharing_gpus(trial, list(of_the_sides.values())):
                if not attempts.get(other, _Attempt()).made:
                    attempts[other] = _Attempt(list(attempt.made))
    return attempts


def _overlaps(trial: Trial, attempt: _Attempt, machine: Machine) -> bool:
    """Nodes and shared GPUs serve several slots at once, and steps that overlap have no order."""
    last = attempt.made[-1][-1] if attempt.made else None
    return bool(last and (machine.nodes or last.slot != trial.slot) and trial.started < (last.finished or 0))


def patch_stopped_applying(case: Case, line: Line, failure: PatchFailure) -> Verdict:
    """Trying a patch is the whole experiment, and always ends alike. So nothing is built."""
    if case.bisection.target != failure.diagnosis:
        raise NewTarget(failure.diagnosis)
    fitting = [index for index, stretch in enumerate(line.stretches) if failure.name not in stretch.rejected]

    def side(position: int, *, applies: bool) -> Evidence:
        commit, subject = line.commits[position], line.subjects(position)[0]
        shown = None if applies else failure.diagnosis.key
        return Evidence(commit=commit, subject=subject, passes=int(applies), failures=int(not applies), failure=shown)

    common = Verdict(kind="already_broken", url=line.url, failure=failure.diagnosis.key)
    if not fitting:
        reason = f"The patch {failure.name} applies to no commit of the range; update the patch."
        return common.but(reason=reason, good_side=side(0, applies=False))
    at = line.stretches[fitting[-1] + 1].start
    return common.but(
        kind="fix" if line.newest_first else "culprit",
        commit=Proven(line.change_at(at)),
        candidates=(line.change_at(at).sha,),
        good_side=side(at - 1, applies=True),
        bad_side=side(at, applies=False),
        reason=f"The patch {failure.name} stops applying here; update it, or drop it if XLA now holds its change.",
    )
