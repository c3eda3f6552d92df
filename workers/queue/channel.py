"""How trials and their results travel through Redis, between the coordinator and a worker.

A trial travels under a waybill that is never used twice. Its id would not do: a Redis that crashes can lose the newest
record, and the id then goes to another commit.
"""

import base64
from contextlib import suppress
from typing import cast

from nacl.public import PrivateKey, PublicKey, SealedBox
from pydantic import ValidationError
from redis import Redis

from config.settings import DAY, Service
from workers.host.slot import SlotStatus
from workers.queue.connection import key, texts
from workers.queue.jobs import drop_queue, enqueue, push
from workers.trial import TrialResult, TrialSpec, Trouble

_SLOTS, _WATCHED_SINCE = key("slots"), key("watched-since")
# Long enough to outlast any outage of the coordinator, which deletes what it has taken.
_UNCLAIMED_SECONDS = 14 * DAY
_TOKEN_SECONDS = 600
_UNREADABLE = Trouble(kind="unfit", reason="The bot cannot read a worker's result; run the same version on both.")


def beat_seconds(service: Service) -> float:
    return min(1, service.lease_seconds / 6)


def log_key(trial_id: str) -> str:
    return key("log", trial_id)


def stored_result_key(reuse_key: str) -> str:
    return key("result", reuse_key)


def slot_queue(slot: str) -> str:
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
        """Sealed for the one worker, so that it is readable neither in Redis nor in Redis's files."""
        sealed = SealedBox(PublicKey(base64.b64decode(slot.public_key))).encrypt(token.encode())
        self._redis.set(_trial(waybill, "token"), sealed, ex=_TOKEN_SECONDS)

    def result(self, waybill: str) -> TrialResult | None:
        data = self._redis.get(_trial(waybill, "result"))
        with suppress(ValidationError):
            return TrialResult.model_validate_json(data) if data else None
        return TrialResult(trouble=_UNREADABLE)

    def watch(self) -> None:
        """To be called at every beat. The mark lapses in any outage that is long enough to cost a worker its lease."""
        if not self._redis.pexpire(_WATCHED_SINCE, self._lease_ms // 2):
            self._redis.set(_WATCHED_SINCE, self._now(), px=self._lease_ms // 2)

    def _now(self) -> float:
        seconds, microseconds = self._redis.time()
        return seconds + microseconds / 1e6

    def is_lost(self, waybill: str, slot: str) -> bool:
        lease, result, gone, since = self._redis.mget(
            _trial(waybill, "lease"), _trial(waybill, "result"), key("gone", slot), _WATCHED_SINCE
        )
        if result or gone:
            return not result
        # Leases lapse while Redis is out of reach, so afterwards living workers get the time to renew theirs.
        return not lease and since is not None and self._now() - float(since) > self._service.lease_seconds

    def cancel(self, waybill: str) -> None:
        self._redis.set(_trial(waybill, "cancel"), 1, ex=DAY)

    def close(self, waybill: str) -> None:
        self._redis.set(_trial(waybill, "closed"), 1, ex=_UNCLAIMED_SECONDS)
        self._redis.delete(*(_trial(waybill, part) for part in ("spec", "lease", "result", "token")))


class WorkerEnd(_End):
    def __init__(self, redis: Redis, service: Service) -> None:
        super().__init__(redis, service)
        self._private_key = PrivateKey.generate()
        self.public_key = base64.b64encode(bytes(self._private_key.public_key)).decode()

    def announce(self, status: SlotStatus) -> None:
        with self._redis.pipeline() as batch:
            batch.set(key("slot", status.name), status.model_dump_json(), px=self._lease_ms)
            batch.sadd(_SLOTS, status.name)
            batch.execute()

    def retire(self, slot: str) -> None:
        """Whatever was sent to the slot can go elsewhere at once, without waiting for its lease."""
        self._redis.set(key("gone", slot), 1, ex=_UNCLAIMED_SECONDS)
        self._redis.delete(key("slot", slot))
        drop_queue(self._redis, slot_queue(slot))

    def take(self, waybill: str) -> bytes | None:
        """A spec can be taken once, so a job that is delivered twice runs once."""
        return cast(bytes | None, self._redis.getdel(_trial(waybill, "spec")))

    def renew(self, waybill: str) -> bool:
        """Whether the trial is still wanted."""
        self._redis.set(_trial(waybill, "lease"), 1, px=self._lease_ms)
        return not self._redis.exists(_trial(waybill, "cancel"), _trial(waybill, "closed"))

    def token(self, waybill: str) -> str | None:
        sealed = self._redis.get(_trial(waybill, "token"))
        return SealedBox(self._private_key).decrypt(sealed).decode() if isinstance(sealed, bytes) else None

    def recall(self, reuse_key: str) -> TrialResult | None:
        with suppress(ValidationError):
            return TrialResult.model_validate_json(self._redis.get(stored_result_key(reuse_key)) or b"")
        return None

    def put_log(self, trial_id: str, compressed: bytes) -> None:
        self._redis.set(log_key(trial_id), compressed, ex=max(1, int(self._service.log_days * DAY)))

    def has_result(self, waybill: str) -> bool:
        """Whether the coordinator has one, or no longer waits for one."""
        return bool(self._redis.exists(_trial(waybill, "result"), _trial(waybill, "closed")))

    def deliver(self, waybill: str, bisection_id: str | None, result: TrialResult) -> None:
        self._redis.set(_trial(waybill, "result"), result.model_dump_json(), ex=_UNCLAIMED_SECONDS)
        self._redis.delete(_trial(waybill, "lease"))
        if bisection_id:
            enqueue(self._redis, "advance", bisection_id)
