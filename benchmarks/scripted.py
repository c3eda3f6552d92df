"""The real coordinator and inquiry over a scripted fleet, with no git and no shell.

A history is a line of commits numbered from 0, and a script says how each build and test run ends.
"""

import io
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

from bot.coordinator.advance import advance
from bot.history.lines import VERIFY
from bot.inquiry.case import Offer
from bot.record.bisection import Bisection, Trial
from bot.record.history import CONSUMER, XLA, Aftermath, Ends, Fate, History, Line, Ranking, Stretch, Subject
from bot.record.request import Request
from bot.store.base import Store, Summary
from workers.diagnosis import Diagnosis, Failure, diagnose_text, read_pass
from workers.git.repository import Commit
from workers.host.slot import SlotStatus
from workers.run.measurements import read_measurements
from workers.trial import SKIP_EXIT_CODE, Need, Nodes, StepResult, Survey, TrialResult, TrialSpec, Trouble, reaches_test

_MOST_STEPS = 5000
FIRST_TREE = 1_000_000
"""The consumer's commits are numbered from here on."""


@dataclass(frozen=True)
class Call:
    """One build or one test run, as the script is asked about it."""

    step: Literal["build", "test"]
    at: int
    """The commit's number; -1 for a release."""
    slot: int
    builds: int
    """How many builds have started on any slot, this one included; and below, how many test runs."""
    runs: int
    spec: TrialSpec
    nodes: tuple[str, ...] = ()
    tree: int = 0
    """The number of the consumer's commit."""
    patched: bool = False


@dataclass(frozen=True)
class Reply:
    """How a step ends. The text goes through the real reader of logs."""

    code: int = 0
    text: str = ""
    value: float | None = None
    trouble: Trouble | None = None
    analysed: bool | None = None
    remembered: bool = False
    widened: bool = False
    untested: str | None = None
    survey: Survey | None = None
    gpus: tuple[str, ...] = ()
    seconds: float = 60


Script = Callable[[Call], Reply]
# A cluster's scheduler: the nodes that a step of a trial gets.
Scheduler = Callable[[Literal["build", "test"], TrialSpec], tuple[str, ...]]


def sha(number: int) -> str:
    return f"{number:010}" + "0" * 30


def number_of(commit: str) -> int:
    return int(commit[:10])


@lru_cache(maxsize=1024)
def _diagnosis(text: str, code: int, watch: tuple[Failure, ...]) -> Diagnosis:
    return diagnose_text(text, watch=watch, exit_code=code)


@dataclass
class ScriptedFleet:
    """Trials end one at a time, in the order in which they started."""

    script: Script
    slots: dict[str, SlotStatus]
    scheduler: Scheduler | None = None
    calls: Counter[str] = field(default_factory=Counter)
    _running: dict[str, tuple[str, TrialSpec]] = field(default_factory=dict)
    _ended: dict[str, TrialResult] = field(default_factory=dict)
    _builds: dict[str, Reply] = field(default_factory=dict)
    _nodes: tuple[str, ...] = ()
    """Those of the step that is running."""

    def poll(self, trial: Trial) -> TrialResult | None:
        return self._ended.pop(trial.id, None)

    def offer(self, bisection: Bisection, need: Need) -> Offer:
        busy = {trial.slot for trial in bisection.running}
        return Offer(tuple(self.slots.values()), tuple(slot for slot in self.slots.values() if slot.name not in busy))

    def claim(self, slot: str, bisection: Bisection) -> bool:
        return True

    def start(self, slot: str, spec: TrialSpec, bisection: Bisection) -> None:
        self._running[spec.id] = slot, spec

    def stop(self, trial: Trial) -> None:
        if self._running.pop(trial.id, None):
            self.slots[trial.slot] = self.slots[trial.slot].but(holds=None)
            self._ended[trial.id] = TrialResult(trouble=Trouble(kind="cancelled", reason="No longer needed."))

    def settle(self, bisection: Bisection, ended: list[Trial], wants: Need | None) -> None:
        if self._running and not self._ended:
            oldest = next(iter(self._running))
            self._ended[oldest] = self._run(*self._running.pop(oldest))

    def _run(self, slot: str, spec: TrialSpec) -> TrialResult:
        result = TrialResult()
        if self.slots[slot].holds != spec.build_key or spec.again:
            self._nodes = self.scheduler("build", spec) if self.scheduler else ()
            self._builds[slot], build = self._step("build", slot, spec)
            result = result.but(build=build, trouble=self._builds[slot].trouble, nodes=Nodes(build=self._nodes))
            self.slots[slot] = self.slots[slot].but(
                holds=None if build.exit_code else spec.build_key, commit=spec.xla.commit if spec.xla else None
            )
        built = self._builds[slot]
        result = result.but(analysed=built.analysed, remembered=built.remembered, widened=built.widened)
        testable = spec.recipe.test and not built.code and (built.widened or reaches_test(spec.scope))
        if testable and spec.runs and self.scheduler:
            self._nodes = self.scheduler("test", spec)
            result = result.but(nodes=result.nodes.but(test=self._nodes))
        for _ in range(spec.runs if testable else 0):
            reply, run = self._step("test", slot, spec)
            result = result.but(trouble=reply.trouble) if reply.trouble else result.but(runs=(*result.runs, run))
            result = result.but(survey=reply.survey, gpus=reply.gpus)
            if reply.trouble or reply.code == SKIP_EXIT_CODE:
                break
        return result

    def _step(self, step: Literal["build", "test"], slot: str, spec: TrialSpec) -> tuple[Reply, StepResult]:
        self.calls[step] += 1
        at, index = number_of(spec.xla.commit) if spec.xla else -1, list(self.slots).index(slot)
        tree = number_of(spec.consumer.commit) - FIRST_TREE if spec.consumer else 0
        counts = self.calls["build"], self.calls["test"]
        reply = self.script(Call(step, at, index, *counts, spec, self._nodes, tree, bool(spec.patches)))
        diagnosis = _diagnosis(reply.text, reply.code, spec.watch) if reply.code else None
        return reply, StepResult(
            printed=() if reply.code or not reply.text else tuple(read_pass(io.BytesIO(reply.text.encode()))),
            exit_code=reply.code,
            seconds=reply.seconds,
            diagnosis=diagnosis,
            value=reply.value,
            measurements=read_measurements(reply.text) if step == "test" else (),
            untested=reply.untested,
        )


class _OneRecord(Store):
    def __init__(self, bisection: Bisection) -> None:
        self._bisection = bisection

    def find(self, bisection_id: str) -> Bisection:
        return self._bisection

    def save(self, bisection: Bisection) -> None: ...

    def lock(self, bisection_id: str) -> AbstractContextManager[object]:
        return nullcontext()

    def recent(self, limit: int, offset: int = 0) -> list[Summary]:
        return []

    def log(self, trial_id: str) -> None: ...

    def remember(self, reuse_key: str, result: TrialResult | None) -> None: ...


class _Diffs(dict[str, Fate]):
    """Learns a commit's fate when the inquiry asks for it, and not before."""

    def __init__(self, rollbacks: dict[int, int]) -> None:
        self._undoers = {sha(number): (sha(later),) for number, later in rollbacks.items()}

    def get(self, commit: str, default: object = None) -> Fate:
        return self.setdefault(commit, Fate(undone_by=self._undoers.get(commit, ())))


def scripted_history(
    request: Request,
    size: int,
    prior: Sequence[float] = (),
    reverts: dict[int, int] | None = None,
    rollbacks: dict[int, int] | None = None,
) -> History:
    """What `prepare` would read of commits 0 to `size`. `request.revision` is the commit to verify.

    For a commit that is undone, `reverts` has the later one that says so, and `rollbacks` one whose diff shows it.
    """
    commits = [Commit(sha=sha(number), title=f"Change {number}") for number in range(size + 1)]
    backward = request.mode == "fix"
    good, bad = (
        Subject(xla=commit.sha) for commit in ((commits[-1], commits[0]) if backward else (commits[0], commits[-1]))
    )
    url, stretches = request.settings.upstream, [Stretch(start=0, setups=(bad,))]
    line = Line(url=url, commits=commits[::-1] if backward else commits, newest_first=backward, stretches=stretches)
    lines = {XLA: line.but(reverts=reverts or {}, ranking=Ranking(prior=tuple(prior)))}
    if request.revision:
        at = number_of(request.revision)
        lines[VERIFY] = line.but(commits=commits[at - 1 : at + 1])
    ends = Ends(upstream=url, good=good.xla, bad=bad.xla, revision=request.revision, good_subject=good, bad_subject=bad)
    return History(ends=ends, lines=lines, dependency_pins={}).but(fates=_Diffs(rollbacks or {}))


def add_consumer(history: History, pins: Sequence[int]) -> None:
    """Give the history a consumer with a commit for each of `pins`. XLA's commits may use its first or last tree."""
    assert history.ends
    commits = [Commit(sha=sha(FIRST_TREE + number), title=f"Own change {number}") for number in range(len(pins))]
    states = [Subject(xla=sha(pin), tree=commit.sha) for pin, commit in zip(pins, commits, strict=True)]
    stretches = [Stretch(start=at, setups=(state,)) for at, state in enumerate(states)]
    base, head = states[0], states[-1]
    history.lines[CONSUMER] = Line(repository=CONSUMER, url="", commits=commits, stretches=stretches, ranking=Ranking())
    history.lines[XLA].stretches = [Stretch(start=0, setups=(head, base))]
    history.ends = history.ends.but(
        base=base.tree, head=head.tree, good_subject=base, bad_subject=head, other_changes=("plugin.cc",)
    )
    history.foreseen = ()


def run_scripted(
    request: Request,
    history: History,
    script: Script,
    *,
    slots: int = 1,
    scheduler: Scheduler | None = None,
    watch: Callable[[Bisection], None] | None = None,
) -> Bisection:
    """A whole bisection. `watch` sees the record after each step."""
    bisection = Bisection(id="scripted", request=request, created=0, history=history, target=request.target)
    names = [f"slot-{number + 1}" for number in range(slots)]
    store, fleet = (
        _OneRecord(bisection),
        ScriptedFleet(script, {name: SlotStatus(name=name) for name in names}, scheduler),
    )
    for _ in range(_MOST_STEPS):
        if advance(store, fleet, bisection.id).needs_history:
            _read_history(bisection)
        if watch:
            watch(bisection)
        if not bisection.active:
            return bisection
    raise RuntimeError(f"No verdict after {_MOST_STEPS} steps: {bisection.progress.activity}")


def _read_history(bisection: Bisection) -> None:
    """Later questions find nothing in a scripted history, except that every revert applies."""
    history, so_far = bisection.history, bisection.progress.so_far
    if so_far and so_far.begins_at:
        history.aftermaths[so_far.begins_at.sha] = Aftermath()
    if (name := bisection.progress.activity.removeprefix("Reading ")).endswith(".patch"):
        history.keep_derived(name, name.encode())
    for line in history.lines.values():
        line.ranking = line.ranking or Ranking()
        for trial in bisection.trials:
            steps = [trial.result.build, *trial.result.runs] if trial.result else []
            failures = (failure for step in steps if step and step.diagnosis for failure in step.diagnosis.failures)
            line.other_rankings |= {failure.signature: Ranking() for failure in failures}
