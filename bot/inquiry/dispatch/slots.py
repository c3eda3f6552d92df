"""The slots that will do for a trial, within the budgets and the retry policy."""

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import replace

from bot.inquiry.case import Case
from bot.inquiry.dispatch.retries import Setbacks, spent_budget, unfit_slots
from bot.inquiry.evidence.judge import Target
from bot.inquiry.evidence.ledger import Incident, weigh
from bot.inquiry.evidence.machines import MOST_MOVES, SAME_NODES_REMEDY, Machine, machine_of
from bot.inquiry.signals import Halted, NeedsTrials, Unfinished
from bot.record.bisection import Bisection, Progress, StepName, Trial
from bot.record.history import Subject
from bot.specs.recipes import recipe_of
from bot.specs.trials import Order, build_key
from workers.host.gpus import suitable
from workers.host.slot import SlotStatus
from workers.trial import Nodes, TrialScope

# Test runs of a trial that checks a machine.
_CHECK_RUNS = 4
_MOST_NAMED = 3


class Slots:
    """The slots that one step of the inquiry may use."""

    def __init__(
        self, case: Case, target: Target, example: Subject, wanted: Container[Subject], *, most: int | None = None
    ) -> None:
        """`example` is a subject that will be wanted; its environment decides which slots will do.

        Running trials go on if their subject is `wanted`. At `most` so many slots are used at once.
        """
        self._case, self._target, self._example = case, target, example
        self._need = recipe_of(case.bisection, example)
        patient = case.request.waits_out_outages
        # A fault that is now sought as the failure itself has used up no attempt.
        sought = {t.id for t in case.trials if (it := t.trouble("infrastructure")) and target.sighting(it.diagnosis)}
        trials = [trial for trial in case.trials if trial.id not in sought]
        self._setbacks = Setbacks(trials, example.environment, case.request.limits, patient=patient)
        self._offer = case.offer(self._need)
        unfit = self._setbacks.unfit_slots
        self._able = [s for s in self._offer.everyone if not s.lacks(self._need) and s.name not in unfit]
        if drifts := case.bisection.drifts:
            # Measurements have proved unlike, so they are all made on one slot for as long as it exists.
            self._able = [status for status in self._able if status.name == drifts[-1].machine] or self._able
        self._offered = {status.name for status in (*self._offer.free, *self._offer.reruns_only)}
        self._odd = case.ledger.odd
        self._sound = [status for status in self._able if Machine(status.name) not in self._odd]
        self._odd_nodes = {node for machine in self._odd for node in machine.nodes}
        self.busy = [t for t in case.trials if not t.result and not t.stopping and t.subject in wanted]
        idle = [status for status in self._sound if status.name in self._offered]
        # After a fault, another machine is the better bet.
        idle = [status for status in idle if status.name != self._setbacks.troubled_slot] or idle
        idle.sort(key=lambda status: (not ((held := self.held(status)) and held in wanted), len(status.gpus)))
        self.idle = idle if most is None else idle[: max(0, most - len(self.busy))]

    def held(self, status: SlotStatus) -> Subject | None:
        """The subject whose build the slot still holds, so that its test can run again with no build."""
        last = next((trial for trial in reversed(self._case.trials) if trial.slot == status.name), None)
        return last.subject if last and self._holds(status, last.subject, self._target.scope) else None

    def _holds(self, status: SlotStatus, subject: Subject, scope: TrialScope | None) -> bool:
        return status.holds == build_key(self._case.bisection, subject, scope)

    def within_reach(self, known: Iterable[Machine] = ()) -> list[Machine]:
        """The machines that a repeat can use now, or as soon as a trial of this bisection has left them.

        These are the nodes among `known`, which any slot can ask for. If there are none, they are slots.
        """
        nodes = [machine for machine in known if machine.nodes and self._odd_nodes.isdisjoint(machine.nodes)]
        return nodes or [Machine(status.name) for status in self._reachable]

    @property
    def _reachable(self) -> list[SlotStatus]:
        own = {trial.slot for trial in self._case.bisection.running}
        return [status for status in self._sound if status.name in self._offered | own]

    def repeat(
        self,
        machine: Machine | None,
        subject: Subject,
        runs: int,
        progress: Progress,
        *,
        step: StepName | None = None,
        avoid: tuple[str, ...] = (),
        rebuild: bool = True,
    ) -> Unfinished:
        """What to raise to have a subject tried again on one of `within_reach`, and off the nodes to `avoid`.

        On a cluster, it is the `step` that has to be on the machine's nodes.
        """
        slots = (status for status in self._reachable if machine and (machine.nodes or machine.slot == status.name))
        status = self._warmest(slots, subject, self._target.scope)
        if self.busy or not (machine and status and status.name in self._offered):
            return self.proceed([], self.busy, progress, wants_more=not self.busy and status is None)
        order = self.order(status, subject, runs)
        order = replace(order, repeat=True, rerun=order.rerun and not rebuild)
        if machine.nodes and step:
            order = replace(order, on_nodes=machine.wish(step))
        elif avoid:
            order = replace(order, on_nodes=Nodes(), avoided_nodes=tuple(sorted({*order.avoided_nodes, *avoid})))
        return self.proceed([order], (), progress, wants_more=False)

    def _warmest(self, slots: Iterable[SlotStatus], subject: Subject, scope: TrialScope | None) -> SlotStatus | None:
        return max(slots, key=lambda s: (self._holds(s, subject, scope), s.name in self._offered), default=None)

    def proceed(
        self, wanted: list[Order], going_on: Iterable[Trial], progress: Progress, *, wants_more: bool
    ) -> Unfinished:
        """What the inquiry raises next: the trials to start and to keep, or the reason to stop."""
        keep = {trial.id for trial in going_on}
        for incident in self._odd.values():
            keep.update(trial.id for trial in self._case.bisection.running if _checks(trial, incident))
        if halted := self._cannot_go_on():
            return replace(halted, progress=progress)
        if self._case.now < self._setbacks.resume_at and (trouble := self._setbacks.latest):
            waiting = progress.but(activity="Waiting to try again", setback=trouble.reason)
            return NeedsTrials(keep=keep, progress=waiting)
        orders: list[Order] = []
        refusal = None
        free = {status.name for status in self._offer.free}
        checks = list(self._checks())
        wanted = [*(order for order in wanted if all(order.slot != check.slot for check in checks)), *checks]
        unused = [s.name for s in self.idle if s.name in free and all(order.slot != s.name for order in wanted)]
        for order in wanted:
            if trouble := self._setbacks.exhausted(order.subject):
                return Halted(trouble.reason, progress=progress)
            if spent := spent_budget(self._case.bisection, sum(not o.rerun for o in orders), build=not order.rerun):
                refusal = spent
            # A slot that is another bisection's turn may still finish with what is warm on it, but start nothing new.
            elif order.rerun or order.repeat or order.slot in free:
                orders.append(order)
            elif unused:
                orders.append(replace(order, slot=unused.pop(0)))
            else:
                wants_more = True
        if not orders and not keep:
            # A spent budget ends the search only now, as a trial that is under way might have settled it.
            if refusal:
                return Halted(refusal, progress=progress)
            progress.waiting_for = self._why_none()
            progress.place = None if progress.waiting_for else self._offer.place
        wants_more = wants_more and not refusal and not self._offer.pause
        gpus = (len(suitable(status.gpus, self._need.gpu_model)) for status in self._offer.everyone)
        beyond_fleet = max(gpus, default=self._need.own_gpus) < self._need.own_gpus
        return NeedsTrials(orders, keep, self._need if wants_more else None, beyond_fleet, progress=progress)

    def order(self, status: SlotStatus, subject: Subject, runs: int) -> Order:
        target, measuring = self._target, self._case.ledger.measuring.nodes
        return Order(
            status.name,
            subject,
            runs if target.judged_by_test else 0,
            rerun=self._holds(status, subject, target.scope),
            scope=target.scope,
            on_nodes=Nodes(test=measuring if self._odd_nodes.isdisjoint(measuring) else ()),
            avoided_nodes=tuple(sorted(self._odd_nodes)),
        )

    def _checks(self) -> Iterator[Order]:
        """Give each odd machine the subject that is known to pass, to see whether it has recovered."""
        bisection, spare = self._case.bisection, [status for status in self._sound if status.name in self._offered]
        for machine, incident in self._odd.items():
            if _given_up(bisection, incident) or any(_checks(trial, incident) for trial in bisection.running):
                continue
            known, runs = incident.passed, _CHECK_RUNS * (incident.stage == "test")
            order = Order(machine.slot, known.subject, runs, rerun=False, scope=known.scope, repeat=True)
            if machine.slot in self._offered:
                yield order
            elif machine.nodes and (status := self._warmest(spare, known.subject, known.scope)):
                spare.remove(status)
                held = incident.step == "test" and self._holds(status, known.subject, known.scope)
                others = tuple(sorted(self._odd_nodes.difference(machine.nodes)))
                wish = machine.wish(incident.step)
                yield replace(order, slot=status.name, rerun=held, on_nodes=wish, avoided_nodes=others)

    def _cannot_go_on(self) -> Halted | None:
        if trouble := self._setbacks.setup_error:
            return Halted(trouble.reason, setup_error=True)
        unfit = self._setbacks.unfit_slots
        present = [unfit[status.name] for status in self._offer.everyone if status.name in unfit]
        if not self._able and unfit and (present or not self._offer.everyone):
            return Halted((present or list(unfit.values()))[0].reason, setup_error=True)
        if self._case.ledger.measuring.moves > MOST_MOVES:
            return Halted(f"The cluster kept giving the measurements other nodes; {SAME_NODES_REMEDY}.")
        unavoidable = [machine for machine, incident in self._odd.items() if _unavoidable(self._case.trials, incident)]
        odd = [self._odd.get(machine) for machine in unavoidable or (Machine(status.name) for status in self._able)]
        if odd and all(incident and _given_up(self._case.bisection, incident) for incident in odd):
            said = " ".join(incident.description for incident in odd[:_MOST_NAMED] if incident)
            return Halted(f"No machine is left that can be trusted; repair one, then ask again. {said}")
        if not self.idle and not self.busy:
            # Whichever slot comes free would have to build. If no build is allowed any more, stop instead of waiting.
            trouble = self._setbacks.exhausted(self._example)
            if reason := trouble.reason if trouble else spent_budget(self._case.bisection, 0, build=True):
                return Halted(reason)
        since, patience = self._case.bisection.progress.waiting_since, self._case.request.limits.wait_seconds
        if not self._able and since and self._case.now - since > patience:
            return Halted(self._why_none() or "")
        return None

    def _why_none(self) -> str | None:
        """Why nothing can start, unless it is only another bisection's turn."""
        if self._able:
            return self._offer.pause
        lacks = [status.lacks(self._need) for status in self._offer.everyone]
        return f"No worker {next(filter(None, lacks), 'is running; start `xla-bisect worker`')}."


def shunned_slots(bisection: Bisection) -> set[str]:
    """The slots that were found unfit, or that kept failing what is known to pass."""
    odd = (machine.slot for machine, incident in weigh(bisection).odd.items() if _given_up(bisection, incident))
    return {*unfit_slots(bisection.trials), *filter(None, odd)}


def _checks(trial: Trial, incident: Incident) -> bool:
    """Whether the trial is a repeat that was sent to the odd machine."""
    is_on_its_nodes = incident.machine.nodes and trial.on_nodes == incident.machine.wish(incident.step)
    return trial.repeat and bool(is_on_its_nodes or trial.slot == incident.machine.slot)


def _unavoidable(trials: Sequence[Trial], incident: Incident) -> bool:
    """Whether the cluster has no other nodes, as the last trial that was to avoid the odd ones got them."""
    nodes = incident.machine.nodes
    got = [trial.nodes(incident.step) for trial in trials if nodes and {*nodes} <= {*trial.avoided_nodes}]
    return next(filter(None, reversed(got)), None) == nodes


def _given_up(bisection: Bisection, incident: Incident) -> bool:
    since = bisection.trials[bisection.trials.index(incident.failed[0]) :]
    known = (trial for trial in since if trial.result and trial.subject == incident.passed.subject)
    checks = sum(machine_of(trial, incident.step) == incident.machine or _checks(trial, incident) for trial in known)
    return bisection.request.limits.retry_pause(checks) is None
