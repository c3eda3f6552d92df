"""Records in Redis, for the service."""

import gzip
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from redis import Redis
from redis.client import Pipeline
from redis.exceptions import LockError
from redis.lock import Lock
from redis.utils import str_if_bytes

from bot.record.bisection import Bisection
from bot.record.kept_files import needless_files
from bot.record.time_spent import TimeSpent, time_spent
from bot.store.base import Store, Summary
from bot.store.format import UnreadableRecordError, parse_record
from workers.config.errors import UnavailableError
from workers.config.settings import DAY, Service
from workers.queue.channel import files_key, log_key, stored_result_key
from workers.queue.connection import key, texts
from workers.trial import TrialResult

_BY_CREATION, _BY_FINISH, _ACTIVE = key("bisections"), key("finished"), key("active")
_UNPUBLISHED, _TOTALS, _MILLISECONDS = key("unpublished"), key("totals"), key("milliseconds")
# How long a record's lock lasts, and so how long a killed holder keeps others out.
_LOCK_SECONDS = 10
_DELETE_IF_UNCHANGED = (
    "if redis.call('hget', KEYS[1], ARGV[1]) == ARGV[2] then redis.call('hdel', KEYS[1], ARGV[1]) end"
)


class RedisStore(Store):
    def __init__(self, redis: Redis, retention: Service | None = None) -> None:
        self._redis = redis
        self._retention = retention or Service()
        self._held: dict[str, Lock] = {}

    def find(self, bisection_id: str) -> Bisection | None:
        data = self._redis.get(key("bisection", bisection_id))
        return parse_record(Bisection, data, f"The bisection {bisection_id}") if data else None

    def save(self, bisection: Bisection) -> None:
        """Write the record, its summary and every index in one transaction."""
        if lock := self._held.get(bisection.id):
            # Check that the lock is still ours. If it lapsed in a stall, someone else may have written since we read.
            lock.reacquire()
        name, request = bisection.id, bisection.request
        first_verdict = bisection.finished and self._redis.zscore(_BY_FINISH, name) is None
        with self._redis.pipeline() as batch:
            batch.set(key("bisection", name), bisection.model_dump_json())
            batch.set(key("summary", name), Summary.of(bisection).model_dump_json())
            batch.zadd(_BY_CREATION, {name: bisection.created})
            (batch.sadd if bisection.active else batch.srem)(_ACTIVE, name)
            if bisection.finished:
                batch.zadd(_BY_FINISH, {name: bisection.finished})
            else:
                batch.zrem(_BY_FINISH, name)
            if first_verdict and bisection.verdict:
                batch.hincrby(_TOTALS, f"verdict:{bisection.verdict.kind}")
                batch.hincrby(_TOTALS, "builds", bisection.builds)
                batch.hincrby(_TOTALS, "runs", bisection.runs)
            if bisection.trials:
                self._count_time(bisection, batch)
            if needless := needless_files(bisection):
                batch.unlink(*(files_key(trial.id) for trial in needless))
            if request.repo and request.origin.thread:
                batch.zadd(_thread_key(request.repo, request.origin.thread), {name: bisection.created})
            if request.reports_to_github:
                batch.hset(_UNPUBLISHED, name, uuid.uuid4().hex)
            batch.execute()

    def _count_time(self, bisection: Bisection, batch: Pipeline) -> None:
        """Add to the totals what the record has gained since it was last saved, so that each trial counts once."""
        counted, spent = key("counted", bisection.id), time_spent(bisection.trials_of_all_rounds)
        for name, seconds, before in zip(spent._fields, spent, self._redis.hmget(counted, spent._fields), strict=True):
            if (more := round(seconds * 1000) - int(before or 0)) > 0:
                batch.hincrby(counted, name, more)
                batch.hincrby(_MILLISECONDS, name, more)

    @contextmanager
    def lock(self, bisection_id: str) -> Iterator[None]:
        lock = self._redis.lock(key("lock", bisection_id), timeout=_LOCK_SECONDS, sleep=0.02)
        if not lock.acquire(blocking_timeout=3 * _LOCK_SECONDS):
            raise UnavailableError(f"The bisection {bisection_id} is busy; try again in a moment.")
        self._held[bisection_id] = lock
        try:
            yield
        finally:
            self._held.pop(bisection_id, None)
            with suppress(LockError):
                lock.release()

    def recent(self, limit: int, offset: int = 0) -> list[Summary]:
        return self.summaries(texts(self._redis.zrevrange(_BY_CREATION, offset, offset + limit - 1)))

    def summaries(self, ids: list[str]) -> list[Summary]:
        """The summaries of these bisections, less any that are missing or unreadable."""
        summaries = []
        for data in filter(None, self._redis.mget([key("summary", name) for name in ids]) if ids else ()):
            with suppress(UnreadableRecordError):
                summaries.append(parse_record(Summary, data, "A summary"))
        return summaries

    def count(self) -> int:
        """How many bisections are stored."""
        return self._redis.zcard(_BY_CREATION)

    def totals(self) -> dict[str, int]:
        """Over all finished bisections: `builds`, `runs`, and `verdict:KIND`."""
        return {str_if_bytes(name): int(total) for name, total in self._redis.hgetall(_TOTALS).items()}

    def total_time(self) -> TimeSpent:
        """Over all trials that have ended, those of deleted records included."""
        return TimeSpent(*(int(total or 0) / 1000 for total in self._redis.hmget(_MILLISECONDS, TimeSpent._fields)))

    def active_ids(self) -> list[str]:
        """The bisections that have no verdict yet, or still have a trial running."""
        return sorted(texts(self._redis.smembers(_ACTIVE)))

    def on_thread(self, repo: str, number: int) -> list[Bisection]:
        """The bisections that were asked for on a PR or an issue, newest first."""
        found = (self.find(name) for name in texts(self._redis.zrevrange(_thread_key(repo, number), 0, -1)))
        return [bisection for bisection in found if bisection]

    def unpublished(self) -> dict[str, str]:
        """The bisections that changed since GitHub last heard of them, each with a token for its revision."""
        return {str_if_bytes(name): str_if_bytes(token) for name, token in self._redis.hgetall(_UNPUBLISHED).items()}

    def mark_published(self, bisection_id: str, revision: str) -> None:
        """Take the bisection off `unpublished`, unless it has changed again since `revision`."""
        self._redis.eval(_DELETE_IF_UNCHANGED, 1, _UNPUBLISHED, bisection_id, revision)

    def log(self, trial_id: str) -> str | None:
        data = self._redis.get(log_key(trial_id))
        return gzip.decompress(data).decode() if isinstance(data, bytes) else None

    def files(self, trial_id: str) -> bytes | None:
        data = self._redis.get(files_key(trial_id))
        return data if isinstance(data, bytes) else None

    def stores_files(self, trial_id: str) -> bool:
        return bool(self._redis.exists(files_key(trial_id)))

    def remember(self, reuse_key: str, result: TrialResult | None) -> None:
        if result is None:
            self._redis.delete(stored_result_key(reuse_key))
        else:
            lifetime = max(1, int(self._retention.log_days * DAY))
            self._redis.set(stored_result_key(reuse_key), result.model_dump_json(), ex=lifetime)

    def prune(self) -> None:
        """Drop the records that finished longer ago than they are kept. Logs and kept files expire by themselves."""
        cutoff = time.time() - self._retention.record_days * DAY
        for name in texts(self._redis.zrangebyscore(_BY_FINISH, "-inf", cutoff)):
            with suppress(UnreadableRecordError), self.lock(name):
                if (bisection := self.find(name)) and not bisection.active:
                    self._delete(bisection)

    def _delete(self, bisection: Bisection) -> None:
        name, request = bisection.id, bisection.request
        with self._redis.pipeline() as batch:
            batch.delete(key("bisection", name), key("summary", name), *(log_key(t.id) for t in bisection.trials))
            batch.delete(key("counted", name), *(files_key(t.id) for t in bisection.trials))
            batch.hdel(_UNPUBLISHED, name)
            for index in (_BY_CREATION, _BY_FINISH, _thread_key(request.repo or "", request.origin.thread or 0)):
                batch.zrem(index, name)
            batch.execute()


def _thread_key(repo: str, number: int) -> str:
    return key("thread", repo.lower(), str(number))
