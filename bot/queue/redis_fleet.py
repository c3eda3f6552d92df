"""Workers behind Redis. The coordinator picks the slot for each trial, as only it knows what each one holds."""

import time
from collections.abc import Callable

from redis import Redis
from redis.utils import str_if_bytes

from bot.coordinator.fleet import LOST
from bot.inquiry.case import Offer
from bot.inquiry.dispatch.slots import shunned_slots
from bot.queue.fair_share import Claim, Ticket, allot, in_turn
from bot.record.bisection import Bisection, Trial
from workers.config.errors import OutageError
from workers.config.settings import DAY, Service
from workers.host.slot import SlotStatus
from workers.queue.channel import CoordinatorEnd
from workers.queue.connection import key
from workers.queue.jobs import enqueue
from workers.trial import Need, TrialResult, TrialSpec, Trouble

_CLAIMS, _TICKETS, _SERVED = key("claims"), key("tickets"), key("served")
_USAGE_SECONDS = 2 * DAY


class RedisFleet:
    def __init__(
        self,
        redis: Redis,
        service: Service,
        fetch_token: Callable[[str], str | None] = lambda repo: None,
        forget_token: Callable[[str], None] = lambda repo: None,
    ) -> None:
        self._redis = redis
        self._channel = CoordinatorEnd(redis, service)
        self._fetch_token, self._forget_token = fetch_token, forget_token

    def slots(self) -> list[SlotStatus]:
        """What each living worker last said about itself."""
        return self._channel.slots()

    def watch(self) -> None:
        """Note that the coordinator can reach Redis; see `CoordinatorEnd.watch`."""
        self._channel.watch()

    def claims(self) -> dict[str, Claim]:
        """Which bisection holds each slot that is in use."""
        return {str_if_bytes(slot): Claim.model_validate_json(c) for slot, c in self._redis.hgetall(_CLAIMS).items()}

    def poll(self, trial: Trial) -> TrialResult | None:
        """The trial's result, `LOST` if its worker has gone silent, or None while it runs."""
        if self._channel.is_lost(_waybill(trial), trial.slot):
            # Its worker may only be cut off; it stops once the trial is closed, and a late result is never read.
            return LOST
        return self._channel.result(_waybill(trial))

    def offer(self, bisection: Bisection, need: Need) -> Offer:
        """The free slots whose turn falls to this bisection, and its place in the queue."""
        everyone = tuple(self.slots())
        if pause := self._spent_today(bisection):
            return Offer(everyone, pause=pause)
        busy = {trial.slot for trial in bisection.running}
        claims = self.claims()
        just_freed = {slot for slot, claim in claims.items() if claim.bisection == bisection.id} - busy
        held = [claim for slot, claim in claims.items() if slot not in just_freed]
        idle = [s for s in everyone if s.name in just_freed or (s.name not in claims and s.trial is None)]
        tickets = [*(t for t in self._tickets() if t.bisection != bisection.id), _ticket(bisection, need)]
        served = self._served()
        allotted = allot(idle, tickets, held, served)
        mine = tuple(slot for slot in idle if allotted.get(slot.name, bisection.id) == bisection.id)
        line = [ticket.bisection for ticket in in_turn(tickets, held, served)]
        return Offer(
            everyone,
            free=mine,
            reruns_only=tuple(slot for slot in idle if slot.name in just_freed and slot not in mine),
            place=line.index(bisection.id) + 1,
        )

    def claim(self, slot: str, bisection: Bisection) -> bool:
        """Reserve a slot. Returns False if another bisection got it first."""
        claim = Claim(bisection=bisection.id, repo=bisection.request.repo or "").model_dump_json().encode()
        return bool(self._redis.hsetnx(_CLAIMS, slot, claim) or self._redis.hget(_CLAIMS, slot) == claim)

    def start(self, slot: str, spec: TrialSpec, bisection: Bisection) -> None:
        """Send a trial to its slot, and count it against the repository's day."""
        repo = bisection.request.repo or ""
        trial = next(trial for trial in bisection.running if trial.id == spec.id)
        if bisection.request.settings.private and (trouble := self._lend_token(bisection, trial)):
            self._channel.turn_back(_waybill(trial), TrialResult(trouble=trouble))
        else:
            self._channel.send(slot, _waybill(trial), spec)
        self._redis.hset(_SERVED, repo, time.time())
        self._charge(bisection, "builds", int(not trial.rerun))

    def _lend_token(self, bisection: Bisection, trial: Trial) -> Trouble | None:
        """Give the trial's worker a token to fetch with. Returns a trouble if the trial should not be sent.

        Most trials fetch nothing, so they go ahead even when GitHub cannot make a token. One is held back only if the
        trial before it failed ahead of its build, perhaps in a fetch.
        """
        repo = bisection.request.repo or ""
        last = max(bisection.trials, key=lambda each: each.finished or 0)
        never_built = last.result and last.result.build is None and not (last.rerun or trial.rerun)
        if in_doubt := bool(never_built and last.trouble("infrastructure")):
            self._forget_token(repo)
        try:
            token = self._fetch_token(repo)
        except OutageError as error:
            return Trouble(kind="infrastructure", reason=str(error), outage=True) if in_doubt else None
        if token and (status := next((each for each in self.slots() if each.name == trial.slot), None)):
            self._channel.lend_token(_waybill(trial), status, token)
        return None

    def stop(self, trial: Trial) -> None:
        """Ask the trial's worker to cancel it."""
        self._channel.cancel(_waybill(trial))

    def settle(self, bisection: Bisection, ended: list[Trial], wants: Need | None) -> None:
        """After a step: close the ended trials, free their slots, and join or leave the queue as `wants` says."""
        for trial in ended:
            self._charge(bisection, "seconds", trial.seconds_spent)
            if trial.met_outage:
                self._charge(bisection, "builds", -int(not trial.rerun))
            self._channel.close(_waybill(trial))
        released = self.release(bisection.id, keep={trial.slot for trial in bisection.running})
        if wants:
            self._redis.hset(_TICKETS, bisection.id, _ticket(bisection, wants).model_dump_json())
        if (not wants and self._redis.hdel(_TICKETS, bisection.id)) or released:
            self.wake_next()

    def release(self, bisection_id: str, keep: set[str]) -> bool:
        """Free the bisection's slots, except `keep`. Returns whether there were any."""
        slots = [slot for slot, claim in self.claims().items() if claim.bisection == bisection_id and slot not in keep]
        return bool(slots and self._redis.hdel(_CLAIMS, *slots))

    def involved(self) -> set[str]:
        """The bisections that hold a slot or wait for one."""
        return {claim.bisection for claim in self.claims().values()} | {t.bisection for t in self._tickets()}

    def forget(self, bisection_id: str) -> None:
        """Take a bisection off its slots and out of the queue."""
        self.release(bisection_id, keep=set())
        self._redis.hdel(_TICKETS, bisection_id)

    def wake_next(self) -> None:
        """Advance the bisections whose turn it is for the idle slots."""
        claims = self.claims()
        idle = [slot for slot in self.slots() if slot.name not in claims and slot.trial is None]
        if idle:
            for name in set(allot(idle, self._tickets(), list(claims.values()), self._served()).values()):
                enqueue(self._redis, "advance", name)

    def _tickets(self) -> list[Ticket]:
        return [Ticket.model_validate_json(data) for data in self._redis.hvals(_TICKETS)]

    def _served(self) -> dict[str, float]:
        return {str_if_bytes(repo): float(when) for repo, when in self._redis.hgetall(_SERVED).items()}

    def _charge(self, bisection: Bisection, what: str, amount: float) -> None:
        self._redis.hincrbyfloat(_usage_key(bisection), what, amount)
        self._redis.expire(_usage_key(bisection), _USAGE_SECONDS)

    def _spent_today(self, bisection: Bisection) -> str | None:
        """Why the repository must wait, if it has used up a daily limit."""
        limits = bisection.request.limits
        builds, seconds = (float(used or 0) for used in self._redis.hmget(_usage_key(bisection), "builds", "seconds"))
        if builds >= limits.daily_builds:
            spent = "daily_builds"
        elif seconds >= limits.daily_hours * 3600:
            spent = "daily_hours"
        else:
            return None
        return f"This repository has used its `limits.{spent}`; the search goes on at midnight UTC."


def _waybill(trial: Trial) -> str:
    """The name under which a trial travels through Redis. Its start time makes it unique, which its id is not."""
    return f"{trial.id}-{int(trial.started * 1000)}"


def _usage_key(bisection: Bisection) -> str:
    return key("usage", bisection.request.repo or "", time.strftime("%Y-%m-%d", time.gmtime()))


def _ticket(bisection: Bisection, need: Need) -> Ticket:
    request = bisection.request
    plain = Need(executor=need.executor, gpus=need.gpus, gpu_model=need.gpu_model)
    return Ticket(
        bisection=bisection.id,
        repo=request.repo or "",
        nightly=request.is_nightly,
        created=bisection.created,
        need=plain,
        shuns=tuple(shunned_slots(bisection)),
    )
