"""Events that were accepted and not yet handled. One leaves only when all that it calls for is stored."""

import json
import time

from redis import Redis

from bot.github.events import Envelope, Event
from bot.store.format import parse_record
from config.settings import DAY, Settings
from workers.queue.connection import key, texts
from workers.queue.jobs import pending_key

_EVENTS, _DUE, _ATTEMPTS = (key("github", "inbox", part) for part in ("events", "due", "attempts"))
# Longer than any GitHub lists deliveries for.
_GUID_SECONDS = 8 * DAY

# The script's third answer, Q, is that a job to handle the stored event is queued already.
DUPLICATE, STORED = b"DS"
# A whole batch is one argument and one reply, since the client's work for each argument was most of a delivery's cost.
ADD_SCRIPT = f"""
local events, due, pending = unpack(KEYS)
local stored, outcomes = redis.call('exists', pending) == 1 and 'Q' or 'S', {{}}
for index, addition in ipairs(cjson.decode(ARGV[1])) do
    local guid, body, identity, envelope, now, body_seconds = unpack(addition)
    local seen = redis.call('exists', guid, body) > 0
    redis.call('set', guid, 1, 'ex', {_GUID_SECONDS})
    if not seen then
        redis.call('hset', events, identity, envelope)
        redis.call('zadd', due, now, identity)
        redis.call('set', body, 1, 'ex', body_seconds)
    end
    outcomes[index] = seen and 'D' or stored
end
return table.concat(outcomes)
"""
ADD_KEYS = (_EVENTS, _DUE, pending_key("receive"))


def _guid_key(guid: str) -> str:
    return key("github", "guid", guid[:100])


def addition(event: Event, guid: str | None, settings: Settings) -> list[str]:
    """One entry of a batch for `ADD_SCRIPT`. Headers are not signed, so a replay is known by the ids in its body."""
    now = time.time()
    body_seconds = max(_GUID_SECONDS, int(settings.service.record_days * DAY))
    seen = [_guid_key(guid or event.identity), key("github", "seen", event.identity)]
    envelope = Envelope(received=now, event=event).model_dump_json()
    return [*seen, event.identity, envelope, str(now), str(body_seconds)]


class Inbox:
    def __init__(self, redis: Redis, settings: Settings) -> None:
        self._redis = redis
        self._settings = settings
        self._add = redis.register_script(ADD_SCRIPT)

    def __len__(self) -> int:
        return self._redis.zcard(_DUE)

    def add(self, event: Event, guid: str) -> bool:
        return bool(self._add(ADD_KEYS, [json.dumps([addition(event, guid, self._settings)])])[0] != DUPLICATE)

    def has_seen(self, guid: str) -> bool:
        return bool(self._redis.exists(_guid_key(guid)))

    def due(self, limit: int) -> list[str]:
        return texts(self._redis.zrangebyscore(_DUE, 0, time.time(), 0, limit))

    def is_due(self, identity: str) -> bool:
        due = self._redis.zscore(_DUE, identity)
        return due is not None and due <= time.time()

    def read(self, identity: str) -> Envelope | None:
        data = self._redis.hget(_EVENTS, identity)
        return parse_record(Envelope, data, f"The event {identity}") if data else None

    def count_failure(self, identity: str) -> int:
        return self._redis.hincrby(_ATTEMPTS, identity)

    def postpone(self, identity: str, seconds: float) -> None:
        self._redis.zadd(_DUE, {identity: time.time() + seconds}, xx=True)

    def remove(self, identity: str) -> None:
        with self._redis.pipeline() as transaction:
            transaction.zrem(_DUE, identity)
            transaction.hdel(_EVENTS, identity)
            transaction.hdel(_ATTEMPTS, identity)
            transaction.execute()
