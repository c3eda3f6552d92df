"""The slots that one search may use, and the orders that its probes become."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from bot.inquiry.dispatch.retries import Setbacks, spent_budget, unfit_slots
from bot.inquiry.dispatch.specs import build_key, recipe_of
from bot.inquiry.evidence.judge import StepName
from bot.inquiry.evidence.ledger import Incident, weigh
from bot.inquiry.evidence.machines import MOST_MOVES, SAME_NODES_REMEDY, Machine, machine_of, nodes_of
from bot.inquiry.hunting.track import Track
from bot.inquiry.signals import Halted, NeedsTrials, Order, Unfinished
from bot.record.bisection import Bisection, Progress, Trial
from bot.record.history import XLA, Subject
from bot.search import Probe, SearchSlot
from workers.host.gpus import suitable
from workers.host.slot import SlotStatus
from workers.trial import Nodes, TrialScope

# Test runs of a trial that checks a machine.
_CHECK_RUNS = 4
_MOST_NAMED = 3


class SlotPlanner:
    """Tells the search which slots it has, and turns its probes into orders within the budgets and the retry policy."""

    def __init__(self, track: Track, example: Subject, *, most: int | None = None, only: str | None = None) -> None:
        """`example` is a subject that the search will want; its environment decides which slots will do.

        It uses at `most` so many slots at once, and `only` that one for as long as it exists.
        """
        self._track, self._case = track, track.case
        self._example = example
        self._need = recipe_of(self._case.bisection, example)
        limits, patient = self._case.request.limits, self._case.request.waits_out_outages
        self._setbacks = Setbacks(self._case.trials, example.environment, limits, patient=patient)
        self._offer = self._case.offer(self._need)
        unfit = self._setbacks.unfit_slots
        self._able = [s for s in self._offer.everyone if not s.lacks(self._need) and s.name not in unfit]
        self._able = [status for status in self._able if status.name == only] or self._able
        self._busy = [t for t in self._case.trials if not t.result and not t.stopping and track.positions(t.subject)]
        self._offered = {status.name for status in (*self._offer.free, *self._offer.reruns_only)}
        self._odd = self._case.trust.odd
        self._sound = [status for status in self._able if Machine(status.name) not in self._odd]
        self._odd_nodes = {node for machine in self._odd for node in machine.nodes}
        idle = [status for status in self._sound if status.name in self._offered]
        # After a fault, another machine is the better bet.
        idle = [status for status in idle if status.name != self._setbacks.troubled_slot] or idle
        idle.sort(key=lambda status: (self._held(status) is None, len(status.gpus)))
        self._idle = idle if most is None else idle[: max(0, most - len(self._busy))]

    @property
    def slots(self) -> list[SearchSlot]:
        """The idle slots, then those busy on this track. A probe names its slot by its index here."""
        start = self._track.start
        running = (self._track.positions(trial.subject)[0] - start for trial in self._busy)
        return [
            *map(self._describe, self._idle),
            *(SearchSlot(near=position, running=position) for position in running),
        ]

    def _held(self, status: SlotStatus) -> int | None:
        """The position whose build the slot still holds, so that its test can run again with no build."""
        last = next((trial for trial in reversed(self._case.trials) if trial.slot == status.name), None)
        if last is None or not self._holds(status, last.subject, self._track.target.scope):
            return None
        return next(
            (p for p in self._track.positions(last.subject) if self._track.next_subject(p) == last.subject), None
        )

    def _holds(self, status: SlotStatus, subject: Subject, scope: TrialScope | None) -> bool:
        return status.holds == build_key(self._case.bisection, subject, scope)

    def _describe(self, status: SlotStatus) -> SearchSlot:
        if (held := self._held(status)) is not None:
            return SearchSlot(near=held - self._track.start, holds=True)
        near = self._track.position_near(status.commit) if self._track.line.repository == XLA else None
        return SearchSlot(near=None if near is None else near - self._track.start)

    def proceed(self, probes: Sequence[Probe], cancel: Sequence[int], progress: Progress) -> Unfinished:
        """What the inquiry raises next: the trials to start and to keep, or the reason to stop.

        `cancel` lists, by index, the busy slots whose trials no longer matter.
        """
        keep = {trial.id for index, trial in enumerate(self._busy, len(self._idle)) if index not in cancel}
        # If every idle slot gets work, one more probably would too, so the bisection queues for it.
        orders = self._toward_a_proof(list(map(self._order, probes)))
        return self._needs(orders, keep, progress, wants_more=len(probes) == len(self._idle))

    def _toward_a_proof(self, orders: list[Order]) -> list[Order]:
        """Send the parent of the first commit whose build failed to the machine where it did.

        A pass there is the second step of the proof, which then has a trial over to see the failure once more.
        """
        track = self._track
        first = next((at for at in track.visited if track.best(at)[1].failures), track.start)
        if track.target.judged_by_test or first == track.start or not (failed := track.best(first)[1].trial):
            return orders
        parent = next((order for order in orders if first - 1 in track.positions(order.subject)), None)
        machine, others = machine_of(failed, "build"), [order for order in orders if order is not parent]
        if parent is None or not failed.built or machine not in self.within_reach([machine]):
            return orders
        if machine.nodes:
            return [replace(parent, on_nodes=machine.wish("build")), *others]
        if any(status.name == machine.slot for status in self._idle):
            others = [replace(o, slot=parent.slot, rerun=False) if o.slot == machine.slot else o for o in others]
            return orders if parent.slot == machine.slot else [replace(parent, slot=machine.slot, rerun=False), *others]
        # The proof would have to wait for that slot as well.
        return others if any(trial.slot == machine.slot for trial in self._case.bisection.running) else orders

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
        runs: int,
        progress: Progress,
        *,
        step: StepName | None,
        avoid: tuple[str, ...] = (),
    ) -> Unfinished:
        """What the inquiry raises to have `example` tried again on one of `within_reach`, and off the nodes to `avoid`.

        Only where the `step` that matters is the test will a build that a slot still holds do.
        """
        keep = {trial.id for trial in self._busy}
        slots = (status for status in self._reachable if machine and (machine.nodes or machine.slot == status.name))
        status = self._warmest(slots, self._example, self._track.target.scope)
        if keep or not (machine and status and status.name in self._offered):
            return self._needs([], keep, progress, wants_more=not keep and status is None)
        order = self._order_on(status, self._example, runs)
        order = replace(order, repeat=True, rerun=order.rerun and step == "test")
        if machine.nodes and step:
            order = replace(order, on_nodes=machine.wish(step))
        elif avoid:
            order = replace(order, on_nodes=Nodes(), avoided_nodes=tuple(sorted({*order.avoided_nodes, *avoid})))
        return self._needs([order], keep, progress, wants_more=False)

    def _warmest(self, slots: Iterable[SlotStatus], subject: Subject, scope: TrialScope | None) -> SlotStatus | None:
        return max(slots, key=lambda s: (self._holds(s, subject, scope), s.name in self._offered), default=None)

    def _needs(self, wanted: list[Order], keep: set[str], progress: Progress, *, wants_more: bool) -> Unfinished:
        keep |= {
            trial.id for trial in self._case.bisection.running if any(_checks(trial, i) for i in self._odd.values())
        }
        if halted := self._cannot_go_on(progress):
            return halted
        if self._case.now < self._setbacks.resume_at and (trouble := self._setbacks.latest):
            return NeedsTrials(progress.but(activity="Waiting to try again", setback=trouble.reason), keep=keep)
        orders: list[Order] = []
        refusal = None
        free = {status.name for status in self._offer.free}
        checks = list(self._checks())
        wanted = [*(order for order in wanted if all(order.slot != check.slot for check in checks)), *checks]
        unused = [s.name for s in self._idle if s.name in free and all(order.slot != s.name for order in wanted)]
        for order in wanted:
            if trouble := self._setbacks.exhausted(order.subject):
                return Halted(progress, trouble.reason)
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
                return Halted(progress, refusal)
            progress.waiting_for = self._why_none()
            progress.place = None if progress.waiting_for else self._offer.place
        wants_more = wants_more and not refusal and not self._offer.pause
        gpus = (len(suitable(status.gpus, self._need.gpu_model)) for status in self._offer.everyone)
        beyond_fleet = max(gpus, default=self._need.own_gpus) < self._need.own_gpus
        return NeedsTrials(progress, orders, keep, self._need if wants_more else None, beyond_fleet)

    def _order(self, probe: Probe) -> Order:
        return self._order_on(
            self._idle[probe.slot], self._track.next_subject(probe.position + self._track.start), probe.runs
        )

    def _order_on(self, status: SlotStatus, subject: Subject, runs: int) -> Order:
        target = self._track.target
        measuring = self._case.measuring.nodes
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

    def _cannot_go_on(self, progress: Progress) -> Halted | None:
        if trouble := self._setbacks.setup_error:
            return Halted(progress, trouble.reason, setup_error=True)
        unfit = self._setbacks.unfit_slots
        present = [unfit[status.name] for status in self._offer.everyone if status.name in unfit]
        if not self._able and unfit and (present or not self._offer.everyone):
            return Halted(progress, (present or list(unfit.values()))[0].reason, setup_error=True)
        if self._case.measuring.moves > MOST_MOVES:
            return Halted(progress, f"The cluster kept giving the measurements other nodes; {SAME_NODES_REMEDY}.")
        unavoidable = [machine for machine, incident in self._odd.items() if _unavoidable(self._case.trials, incident)]
        odd = [self._odd.get(machine) for machine in unavoidable or (Machine(status.name) for status in self._able)]
        if odd and all(incident and _given_up(self._case.bisection, incident) for incident in odd):
            said = " ".join(incident.description for incident in odd[:_MOST_NAMED] if incident)
            return Halted(progress, f"No machine is left that can be trusted; repair one, then ask again. {said}")
        if not self._idle and not self._busy:
            # Whichever slot comes free would have to build. If no build is allowed any more, stop instead of waiting.
            trouble = self._setbacks.exhausted(self._example)
            if reason := trouble.reason if trouble else spent_budget(self._case.bisection, 0, build=True):
                return Halted(progress, reason)
        since, patience = self._case.bisection.progress.waiting_since, self._case.request.limits.wait_seconds
        if not self._able and since and self._case.now - since > patience:
            return Halted(progress, self._why_none() or "")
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
    machine = incident.machine
    return trial.repeat and (
        trial.on_nodes == machine.wish(incident.step) if machine.nodes else trial.slot == machine.slot
    )


def _unavoidable(trials: Sequence[Trial], incident: Incident) -> bool:
    """Whether the cluster has no other nodes, as the last trial that was to avoid the odd ones got them."""
    nodes = incident.machine.nodes
    got = [nodes_of(trial, incident.step) for trial in trials if nodes and {*nodes} <= {*trial.avoided_nodes}]
    return next(filter(None, reversed(got)), None) == nodes


def _given_up(bisection: Bisection, incident: Incident) -> bool:
    since = bisection.trials[bisection.trials.index(incident.failed[0]) :]
    known = (trial for trial in since if trial.result and trial.subject == incident.passed.subject)
    checks = sum(machine_of(trial, incident.step) == incident.machine or _checks(trial, incident) for trial in known)
    return bisection.request.limits.retry_pause(checks) is None
