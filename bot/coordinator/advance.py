"""`advance`: take in results, ask the inquiry, start and stop trials. Short, idempotent, and free of git."""

import logging
import time
from collections import defaultdict
from dataclasses import dataclass, replace

from bot.coordinator.fleet import Fleet
from bot.coordinator.lifecycle import BUG, finish, stopped_short
from bot.coordinator.near_misses import judge_near_misses
from bot.coordinator.outputs import judge_outputs
from bot.coordinator.waits import current_waits
from bot.inquiry.case import Case
from bot.inquiry.evidence.judge import Target, judge
from bot.inquiry.inquire import inquire
from bot.inquiry.signals import Halted, NeedsHistory, NeedsTrials
from bot.record.bisection import Bisection, Progress, Trial, TrialOutcome, Wait
from bot.specs.trials import Order, spec_for
from bot.store.base import Store
from workers.trial import Need, TrialResult, TrialSpec

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Advanced:
    bisection: Bisection
    changed: bool
    needs_history: bool


def advance(store: Store, fleet: Fleet, bisection_id: str) -> Advanced:
    with store.lock(bisection_id):
        bisection = store.load(bisection_id)
        before, undecided = bisection.model_dump_json(), bisection.verdict is None
        ended = _collect(fleet, bisection)
        step = _Step(fleet, bisection)
        if undecided:
            waits = _waits(fleet, bisection)
            step.take()
            bisection.progress.waits = {} if bisection.verdict else waits
        step.label_trials()
        if changed := bisection.model_dump_json() != before:
            store.save(bisection)
        # Only what is on record is started, so a crash in between leaves a trial that is found lost, and no stray one.
        for slot, spec in step.starting:
            fleet.start(slot, spec, bisection)
        for trial in bisection.running:
            if trial.stopping:
                fleet.stop(trial)
        fleet.settle(bisection, ended, step.wants)
        if changed and not bisection.active:
            _share_results(store, bisection)
        if undecided and bisection.verdict:
            logger.info("Verdict: %s", bisection.verdict.kind, extra={"bisection": bisection.id})
    return Advanced(bisection, changed, step.needs_history)


def _collect(fleet: Fleet, bisection: Bisection) -> list[Trial]:
    ended = []
    for trial in bisection.running:
        if result := fleet.poll(trial):
            trial.result, trial.finished = result, time.time()
            ended.append(trial)
    if ended:
        judge_outputs(bisection)
        judge_near_misses(bisection)
    return ended


def _waits(fleet: Fleet, bisection: Bisection) -> dict[str, Wait]:
    slots = fleet.offer(bisection, Need()).everyone if bisection.running else ()
    return current_waits(bisection.running, slots, bisection.progress.waits, time.time())


class _Step:
    def __init__(self, fleet: Fleet, bisection: Bisection) -> None:
        self._fleet, self._bisection = fleet, bisection
        self.starting: list[tuple[str, TrialSpec]] = []
        self.wants: Need | None = None
        self.needs_history = False

    def _case(self) -> Case:
        return Case(self._bisection, lambda need: self._fleet.offer(self._bisection, need), time.time())

    def take(self) -> None:
        bisection = self._bisection
        try:
            finish(bisection, inquire(self._case()))
        except Halted as halted:
            self._show(halted.progress)
            finish(bisection, stopped_short(bisection, halted.reason, setup_error=halted.setup_error))
        except (ArithmeticError, AssertionError, AttributeError, LookupError, TypeError, ValueError):
            # A fault of our own would recur at every step, so it ends the bisection instead of stalling it.
            logger.exception("The inquiry failed", extra={"bisection": bisection.id})
            finish(bisection, stopped_short(bisection, BUG))
        except NeedsHistory as needs:
            self._show(needs.progress)
            self.needs_history = time.time() >= bisection.history.retry_at
        except NeedsTrials as needs:
            self._show(needs.progress)
            self.wants = needs.wants
            for trial in bisection.running:
                trial.stopping |= trial.id not in needs.keep
            for order in needs.orders:
                self._start(order)

    def _show(self, progress: Progress) -> None:
        """A step off the line, such as a toolchain's trial, leaves the picture of the range as it was."""
        last = self._bisection.progress
        if progress.line is None:
            progress.line, progress.candidates, progress.belief = last.line, last.candidates, last.belief
        progress.triage = progress.triage or last.triage
        if progress.waiting_for:
            progress.waiting_since = last.waiting_since or time.time()
        self._bisection.progress = progress

    def _start(self, order: Order) -> None:
        bisection = self._bisection
        if not self._fleet.claim(order.slot, bisection):
            return
        number = len(bisection.trials_of_all_rounds) + 1
        trial = Trial(id=f"{bisection.id}-{number}", subject=order.subject, slot=order.slot, started=time.time())
        trial.rerun, trial.scope, trial.repeat = order.rerun, order.scope, order.repeat
        trial.on_nodes, trial.avoided_nodes = order.on_nodes, order.avoided_nodes
        self.starting.append((order.slot, spec_for(bisection, trial.id, order)))
        bisection.trials.append(trial)
        bisection.started = bisection.started or trial.started

    def label_trials(self) -> None:
        if not self._bisection.trials:
            return
        case = self._case()
        targets = {name: case.target(None, name) for name in {t.subject.dependency for t in self._bisection.trials}}
        for trial in self._bisection.trials:
            trial.outcome, trial.doubted = _outcome(trial, targets[trial.subject.dependency]), case.ledger.doubts(trial)


def _share_results(store: Store, bisection: Bisection) -> None:
    """Trials that passed or showed the target serve later bisections, with all the test runs of each build.

    A result that was contradicted is withdrawn.
    """
    alike: dict[str, list[tuple[Trial, TrialResult]]] = defaultdict(list)
    for trial in bisection.trials:
        result = trial.result
        if result and result.reuse_key and trial.doubted:
            store.remember(result.reuse_key, None)
        elif result and result.reuse_key and trial.outcome in ("passed", "failed", "flaky") and not result.trouble:
            alike[result.reuse_key].append((trial, result))
    for key, trials in alike.items():
        first, result = trials[0]
        if result.build and not result.reused_from:
            runs = tuple(run for _, more in trials for run in more.runs)
            store.remember(key, result.but(runs=runs, reused_from=first.id))


def _outcome(trial: Trial, target: Target) -> TrialOutcome:
    if trial.result is None:
        return "running"
    # A trial is labelled by the scope that it was given, whichever the search uses by now.
    has_test = target.has_test or bool(trial.runs)
    seen, trouble = judge([trial], replace(target, scope=trial.scope, has_test=has_test)), trial.result.trouble
    if trial.distrusted or (trouble and trouble.kind == "cancelled" and not seen.conclusive):
        return "cancelled"
    if seen.failures:
        return "flaky" if seen.passes else "failed"
    if seen.passes:
        return "passed"
    return "error" if trouble else "skipped"
