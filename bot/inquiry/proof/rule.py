"""Check a hunt's finding by trying its decisive commits again.

A repeat that disagrees needs no handling here: `trust` then doubts the earlier trials, and the hunt goes on.
"""

import math
from dataclasses import dataclass, replace
from itertools import groupby

from bot.inquiry.case import Case
from bot.inquiry.dispatch.ask import SlotPlanner
from bot.inquiry.evidence.judge import StepName, Target, judge
from bot.inquiry.evidence.machines import (
    MOST_MOVES,
    SAME_NODES_REMEDY,
    Machine,
    compared_on,
    last_step,
    machine_of,
    sharing_gpus,
)
from bot.inquiry.hunting.track import Track, line_of
from bot.inquiry.proof.chance import accidents_with_the_target, may_be_chance
from bot.inquiry.signals import Unfinished
from bot.record.bisection import Progress, Trial
from bot.record.history import Subject
from bot.record.verdict import Evidence, Finding, as_verdict
from workers.git.repository import Commit

# Each letter is a step of the proof: the commit Fails, or its parent Passes.
_PROOF = "FPF"
# A build that has failed at random before may do so again, so each such incident adds these steps, up to a limit.
# Any other sign of chance counts as one.
_AFTER_AN_INCIDENT = "PFFF"
_MOST_INCIDENTS = 3
# What a proof of a build may cost when nothing is amiss. Where its order leaves a trial over, the commit gets it.
_PLAIN_TRIALS = 2
# A step of a flaky test's proof is made when its runs are this many times likelier on its own side than on the other.
_ODDS = 20
_FEWEST_RUNS, _LONGEST_BATCH, _MOST_RUNS_OF_A_STEP = 2, 32, 300


@dataclass(frozen=True)
class _Rates:
    """How often the target shows on the two sides."""

    good: float
    bad: float
    needed: float
    """The weight of evidence that makes a step."""

    @classmethod
    def of(cls, good: Evidence, bad: Evidence) -> "_Rates":
        rates = ((side.failures + 0.5) / (side.passes + side.failures + 1) for side in (good, bad))
        # Where each side always ends the same way, one result is enough.
        return cls(next(rates), next(rates), math.log(_ODDS) if good.failures or bad.passes else 0)

    def weight(self, step: str, passes: float, failures: float) -> float:
        """The log odds that runs come from the side that `step` is about."""
        for_bad = failures * math.log(self.bad / self.good) + passes * math.log((1 - self.bad) / (1 - self.good))
        return for_bad if step == "F" else -for_bad

    def runs_for(self, step: str, weight: float) -> int:
        """About as many runs as should bring a step's weight up to what is needed."""
        rate = self.bad if step == "F" else self.good
        each = max(self.weight(step, 1 - rate, rate), self.needed / _LONGEST_BATCH, 1e-9)
        return min(max(math.ceil((self.needed - weight) / each), _FEWEST_RUNS), _LONGEST_BATCH)


@dataclass(frozen=True)
class _Standing:
    """How far one machine has got with the steps."""

    made: int = 0
    weight: float = 0
    runs: int = 0
    since: float = 0
    """When the last step ended. A cluster's nodes serve several slots at once, and steps that overlap have no order."""
    begun_by: tuple[str, ...] = ()
    """The slot that made the first step, if that was another one with the same GPUs."""


def repeat_proof(track: Track, finding: Finding, activity: Progress, *, spare: bool) -> Finding:
    """Have one machine see the commit fail, its parent pass and the commit fail again, with no stored result.

    With `spare`, a trial that this leaves over is spent on the commit once more.
    """
    good, bad, case = finding.good_side, finding.bad_side, track.case
    if not (finding.commit and good and bad and bad.trial):
        return finding
    sides, rates = {"F": bad.subject, "P": good.subject}, _Rates.of(good, bad)
    steps = _PROOF if bad.repeated else _steps_for_a_build(track, bad)
    deciding: StepName = "test" if bad.repeated else "build"
    trials = [trial for trial in fresh_trials(case) if trial.subject in sides.values()]
    standings: dict[Machine, _Standing] = {}
    for trial in trials:
        now = standings.get(machine := compared_on(trial, deciding), _Standing())
        if now.made < len(steps) and trial.subject == sides[step := steps[now.made]] and trial.started >= now.since:
            seen = judge([trial], track.target)
            weight = now.weight + rates.weight(step, seen.passes, seen.failures)
            runs = now.runs + seen.passes + seen.failures
            made = _Standing(now.made + 1, since=(trial.finished or 0) if machine.nodes else 0, begun_by=now.begun_by)
            standings[machine] = made if weight > rates.needed else replace(now, weight=weight, runs=runs)
            if deciding == "test" and standings[machine].made == 1 and not now.made:
                # Any slot with the same GPUs may go on. The one that holds the parent's build then saves a build.
                for other in sharing_gpus(trial, trials):
                    if not standings.get(other, _Standing()).made:
                        standings[other] = _Standing(1, since=trial.finished or 0, begun_by=(trial.slot,))
    pair = Track(case, line_of([good.subject, bad.subject], [good.commit, bad.commit], track.line), track.target)
    if done := next((machine for machine, standing in standings.items() if standing.made == len(steps)), None):
        planner, spent = SlotPlanner(pair, bad.subject), sum(t.repeat and bool(t.result) for t in case.trials)
        affordable = case.bisection.builds < case.request.limits.builds
        if spare and affordable and not bad.repeated and spent < _PLAIN_TRIALS and done in planner.within_reach([done]):
            raise planner.repeat(done, 1, activity, step=deciding)
        return finding.but(proven_on="+".join([*standings[done].begun_by, done.name]))
    if any(standing.runs > _MOST_RUNS_OF_A_STEP for standing in standings.values()):
        return as_verdict(
            finding, kind="range", commit=None, reason="The difference did not show again when both sides were rerun."
        )
    # A cluster may not give the nodes that a repeat asks for. The proof then goes on where that repeat landed.
    landed = (compared_on(trial, deciding) for trial in trials if trial.repeat)
    stays = [machine for machine, _ in groupby(machine for machine in landed if machine.nodes)]
    if len(stays) > MOST_MOVES:
        reason = f"It could not be proven, as the cluster kept giving its repeats other nodes; {SAME_NODES_REMEDY}."
        return as_verdict(finding, kind="range", commit=None, reason=reason)
    reachable = SlotPlanner(pair, bad.subject).within_reach(stays[-1:] or standings)
    left_at = {trial.slot: trial.subject for trial in case.trials}

    def lead(machine: Machine) -> tuple[int, bool, bool]:
        made = standings.get(machine, _Standing()).made
        return made, left_at.get(machine.slot) == sides[steps[made]], machine in standings

    best = max(reachable, key=lead, default=None)
    standing = standings.get(best or Machine(), _Standing())
    step = steps[standing.made]
    raise SlotPlanner(pair, sides[step]).repeat(best, rates.runs_for(step, standing.weight), activity, step=deciding)


def _steps_for_a_build(track: Track, bad: Evidence) -> str:
    incidents = accidents_with_the_target(track) or may_be_chance(track, track.line.position_of(bad.commit.sha) or 0)
    return _PROOF + "F" * bool(incidents) + _AFTER_AN_INCIDENT * min(incidents, _MOST_INCIDENTS)


def fresh_trials(case: Case) -> list[Trial]:
    """The trusted trials that really ran, and did so since the last interruption."""
    trials, set_aside = case.trials[case.bisection.resumed_after :], case.doubted | case.measuring.astray
    return [t for t in trials if t.result and not t.result.reused_from and t.id not in set_aside]


def check_doubtful(track: Track, finding: Finding) -> None:
    """Before a hunt ends with no commit named, try again the few failures that keep it from naming one."""
    for position in _doubtful(track, finding):
        subject = track.best(position)[0]
        built = [trial for trial in track.case.by_subject[subject] if trial.result and not trial.rerun]
        if sum(judge([trial], track.target).trial is not None for trial in built) < 2:
            raise try_again(track.case, track.target, subject, "Checking a failure again", after=built[0])


def _doubtful(track: Track, finding: Finding) -> list[int]:
    """A good end that fails; or the edges of the other failures that hide the boundary, and a target seen only once."""
    seen = {position: track.best(position)[1] for position in track.visited}
    failing = [position for position, found in seen.items() if found.failures]
    if finding.kind in ("already_broken", "flaky"):
        return failing[:1]
    if finding.commit:
        return []
    low = max((position for position, found in seen.items() if found.passes), default=-1)
    high = track.end + 1
    if finding.kind == "range" and finding.good_side and finding.bad_side and finding.bad_side.failures:
        low, high = (track.position_near(side.commit.sha) or 0 for side in (finding.good_side, finding.bad_side))
        # A good end that failed another way is in the way too.
        low -= not finding.good_side.passes
    built = (p for p in seen if any(trial.built for trial in track.case.by_subject.get(track.best(p)[0], ())))
    blocking = [
        position
        for position in built
        if low < position < high and seen[position].failure and not seen[position].conclusive
    ]
    return [*failing * (len(failing) == 1), *blocking[:1], *blocking[-1:]]


def try_again(case: Case, target: Target, subject: Subject, activity: str, *, after: Trial | None = None) -> Unfinished:
    """What to raise to have a subject built anew, on another machine than the trial that it comes `after`, if any."""
    alone = Track(case, line_of([subject], [Commit(sha=subject.xla)]), target)
    planner = SlotPlanner(alone, subject)
    avoided = machine_of(after, last_step(after)) if after else Machine()
    slot = max(planner.within_reach(), key=lambda machine: machine != avoided, default=None)
    return planner.repeat(slot, _FEWEST_RUNS, Progress(activity=activity), step=None, avoid=avoided.nodes)


def replay_one_trial(case: Case) -> None:
    """After an interruption, first make the last finished trial again, in case a script was edited meanwhile."""
    count = case.bisection.resumed_after
    finished = [
        trial for trial in case.trials[:count] if trial.result and trial.result.build and not trial.result.trouble
    ]
    if finished and not any(trial.result and not trial.result.trouble for trial in case.trials[count:]):
        last = finished[-1]
        target = replace(case.target(None, last.subject.dependency), scope=last.scope)
        raise try_again(case, target, last.subject, "Checking that the commands still give the same result")
