"""How trials and their results travel through Redis, between the coordinator and a worker.

A trial's keys are named by its waybill: its id and its start time, which together are never used twice. The id alone
would not do, since a Redis that crashes can lose the newest record, and the same id then goes to another commit.

A worker holds a lease on its trial: a key that expires unless it is renewed at every beat.
"""

import base64
from contextlib import suppress
from typing import cast

from nacl.public import PrivateKey, PublicKey, SealedBox
from pydantic import ValidationError
from redis import Redis, RedisError

from workers.config.settings import DAY, Service
from workers.host.slot import SlotStatus
from workers.queue.connection import key, texts
from workers.queue.jobs import drop_queue, enqueue, push
from workers.trial import TrialResult, TrialSpec, Trouble

_SLOTS, _WATCHED_SINCE = key("slots"), key("watched-since")
# How long a result waits for the coordinator, which deletes it once taken. It must outlast any outage.
_UNCLAIMED_SECONDS = 14 * DAY
_TOKEN_SECONDS = 600
# Kept files may fill Redis up to this part of its `maxmemory`. The rest is for results and records.
_MOST_FILLED = 0.75
_UNREADABLE = Trouble(kind="unfit", reason="The bot cannot read a worker's result; run the same version on both.")


def beat_seconds(service: Service) -> float:
    """How often workers renew their leases, and the coordinator looks at them."""
    return min(1, service.lease_seconds / 6)


def log_key(trial_id: str) -> str:
    return key("log", trial_id)


def files_key(trial_id: str) -> str:
    return key("files", trial_id)


def stored_result_key(reuse_key: str) -> str:
    return key("result", reuse_key)


def slot_queue(slot: str) -> str:
    """The name of the queue that only this slot's worker reads."""
    return f"slot:{slot}"


def _trial(waybill: str, part: str) -> str:
    return key("trial", waybill, part)


class _End:
    def __init__(self, redis: Redis, service: Service) -> None:
        self._redis = redis
        self._service = service
        self._lease_ms = int(service.lease_seconds * 1000)


class CoordinatorEnd(_End):
    def slots(self) -> list[SlotStatus]:
        """The workers that have announced themselves lately. Those that have not are forgotten."""
        names = sorted(texts(self._redis.smembers(_SLOTS)))
        statuses = []
        for name, data in zip(names, self._redis.mget([key("slot", n) for n in names]) if names else (), strict=True):
            if data is None:
                self._redis.srem(_SLOTS, name)
                continue
            with suppress(ValidationError):
                statuses.append(SlotStatus.model_validate_json(data))
        return statuses

    def send(self, slot: str, waybill: str, spec: TrialSpec) -> None:
        """Queue a trial for a slot, and start its lease."""
        with self._redis.pipeline() as batch:
            # RQ opens the transaction, so it must come first.
            push(self._redis, slot_queue(slot), "trial", waybill, pipeline=batch)
            batch.set(_trial(waybill, "spec"), spec.model_dump_json(), ex=DAY)
            batch.set(_trial(waybill, "lease"), 1, px=self._lease_ms)
            batch.expire(f"rq:queue:{key(slot_queue(slot))}", DAY)
            batch.execute()

    def turn_back(self, waybill: str, result: TrialResult) -> None:
        """End a trial without sending it."""
        self._redis.set(_trial(waybill, "result"), result.model_dump_json(), ex=_UNCLAIMED_SECONDS)

    def lend_token(self, waybill: str, slot: SlotStatus, token: str) -> None:
        """Leave a fetch token for a trial, encrypted for its worker so that Redis and its files never hold it plain."""
        sealed = SealedBox(PublicKey(base64.b64decode(slot.public_key))).encrypt(token.encode())
        self._redis.set(_trial(waybill, "token"), sealed, ex=_TOKEN_SECONDS)

    def result(self, waybill: str) -> TrialResult | None:
        """The trial's result, once its worker has delivered one."""
        data = self._redis.get(_trial(waybill, "result"))
        with suppress(ValidationError):
            return TrialResult.model_validate_json(data) if data else None
        return TrialResult(trouble=_UNREADABLE)

    def watch(self) -> None:
        """Keep a note of since when Redis has been reachable without a break. Call it at every beat.

        The note expires after half a lease, so any outage that could cost a worker its lease resets it. `is_lost` then
        gives every worker a full lease in which to show that it lives.
        """
        if not self._redis.pexpire(_WATCHED_SINCE, self._lease_ms // 2):
            self._redis.set(_WATCHED_SINCE, self._now(), px=self._lease_ms // 2)

    def _now(self) -> float:
        seconds, microseconds = self._redis.time()
        return seconds + microseconds / 1e6

    def is_lost(self, waybill: str, slot: str) -> bool:
        """Whether no result will come: the worker has retired, or has let the trial's lease end."""
        lease, result, gone, since = self._redis.mget(
            _trial(waybill, "lease"), _trial(waybill, "result"), key("gone", slot), _WATCHED_SINCE
        )
        if result or gone:
            return not result
        # Leases lapse while Redis is out of reach, so afterwards living workers get the time to renew theirs.
        return not lease and since is not None and self._now() - float(since) > self._service.lease_seconds

    def cancel(self, waybill: str) -> None:
        """Ask the worker to stop the trial. It notices at its next beat."""
        self._redis.set(_trial(waybill, "cancel"), 1, ex=DAY)

    def close(self, waybill: str) -> None:
        """Forget a trial whose end is recorded. A worker that still runs it stops, and sends nothing."""
        self._redis.set(_trial(waybill, "closed"), 1, ex=_UNCLAIMED_SECONDS)
        self._redis.delete(*(_trial(waybill, part) for part in ("spec", "lease", "result", "token")))


class WorkerEnd(_End):
    def __init__(self, redis: Redis, service: Service) -> None:
        super().__init__(redis, service)
        self._private_key = PrivateKey.generate()
        self.public_key = base64.b64encode(bytes(self._private_key.public_key)).decode()

    def announce(self, status: SlotStatus) -> None:
        """Tell the coordinator what this slot is and holds. It lasts for one lease."""
        with self._redis.pipeline() as batch:
            batch.set(key("slot", status.name), status.model_dump_json(), px=self._lease_ms)
            batch.sadd(_SLOTS, status.name)
            batch.execute()

    def retire(self, slot: str) -> None:
        """Say that a slot's worker is gone, so that its trials go elsewhere without waiting for their leases."""
        self._redis.set(key("gone", slot), 1, ex=_UNCLAIMED_SECONDS)
        self._redis.delete(key("slot", slot))
        drop_queue(self._redis, slot_queue(slot))

    def take(self, waybill: str) -> bytes | None:
        """Remove a trial's spec from Redis and return it, so that a job that is delivered twice runs once."""
        return cast(bytes | None, self._redis.getdel(_trial(waybill, "spec")))

    def renew(self, waybill: str) -> bool:
        """Extend the trial's lease, and return whether the trial is still wanted."""
        self._redis.set(_trial(waybill, "lease"), 1, px=self._lease_ms)
        return not self._redis.exists(_trial(waybill, "cancel"), _trial(waybill, "closed"))

    def token(self, waybill: str) -> str | None:
        """The fetch token that was lent for this trial, if any."""
        sealed = self._redis.get(_trial(waybill, "token"))
        return SealedBox(self._private_key).decrypt(sealed).decode() if isinstance(sealed, bytes) else None

    def recall(self, reuse_key: str) -> TrialResult | None:
        """The stored result of an identical trial, if there is one."""
        with suppress(ValidationError):
            return TrialResult.model_validate_json(self._redis.get(stored_result_key(reuse_key)) or b"")
        return None

    def put_log(self, trial_id: str, compressed: bytes) -> None:
        """Store a trial's log, or the part of it so far."""
        self._put_for_log_days(log_key(trial_id), compressed)

    def put_files(self, trial_id: str, archive: bytes) -> bool:
        """Store a trial's kept files if Redis has room to spare, and return whether it had.

        No error is raised, since trying again could hold up the trial's result for ever, as on a slow link.
        """
        with suppress(RedisError):
            memory = self._redis.info("memory")
            if not memory.get("maxmemory") or memory["used_memory"] + len(archive) < memory["maxmemory"] * _MOST_FILLED:
                self._put_for_log_days(files_key(trial_id), archive)
                return True
        return False

    def _put_for_log_days(self, name: str, content: bytes) -> None:
        self._redis.set(name, content, ex=max(1, int(self._service.log_days * DAY)))

    def has_result(self, waybill: str) -> bool:
        """Whether the coordinator has the trial's result, or no longer waits for it."""
        return bool(self._redis.exists(_trial(waybill, "result"), _trial(waybill, "closed")))

    def deliver(self, waybill: str, bisection_id: str | None, result: TrialResult) -> None:
        """Store a trial's result, and wake the coordinator."""
        self._redis.set(_trial(waybill, "result"), result.model_dump_json(), ex=_UNCLAIMED_SECONDS)
        self._redis.delete(_trial(waybill, "lease"))
        if bisection_id:
            enqueue(self._redis, "advance", bisection_id)
