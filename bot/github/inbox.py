"""Events that were accepted and not yet handled. One leaves only when all that it calls for is stored."""

import json
import time

from redis import Redis

from bot.github.events import Envelope, Event
from bot.store.format import parse_record
from workers.config.settings import DAY, Settings
from workers.queue.connection import key, texts
from workers.queue.jobs import pending_key

# How long a delivery's id is remembered: longer than GitHub lists deliveries, so recovery never repeats one.
_GUID_SECONDS = 8 * DAY

# The script answers with a letter for each event: D for a duplicate, S for stored, or Q for stored while a job to
# handle it is already queued.
DUPLICATE, STORED = b"DS"
# Stores a batch of events. The batch is one JSON argument, since encoding many arguments was most of a delivery's cost.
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
ADD_KEYS = (key("github", "inbox", "events"), key("github", "inbox", "due"), pending_key("receive"))


def _guid_key(guid: str) -> str:
    return key("github", "guid", guid[:100])


def addition(event: Event, guid: str | None, settings: Settings) -> list[str]:
    """The arguments with which `ADD_SCRIPT` stores one event.

    A duplicate is known by its delivery id or by the event's own ids. The first alone would not do: it comes in a
    header, which is not signed.
    """
    now = time.time()
    body_seconds = max(_GUID_SECONDS, int(settings.service.record_days * DAY))
    seen = [_guid_key(guid or event.identity), key("github", "seen", event.identity)]
    envelope = Envelope(received=now, event=event).model_dump_json()
    return [*seen, event.identity, envelope, str(now), str(body_seconds)]


class Inbox:
    def __init__(self, redis: Redis, settings: Settings, name: str = "inbox", job: str = "receive") -> None:
        """`job` is the control worker's job that works through it."""
        self.job = job
        self._events, self._due, self._attempts = (key("github", name, part) for part in ("events", "due", "attempts"))
        self._redis = redis
        self._settings = settings
        self._add = redis.register_script(ADD_SCRIPT)

    def __len__(self) -> int:
        return self._redis.zcard(self._due)

    def add(self, event: Event, guid: str) -> bool:
        """Store an event. Returns False if it was seen before."""
        keys = (self._events, self._due, pending_key(self.job))
        return bool(self._add(keys, [json.dumps([addition(event, guid, self._settings)])])[0] != DUPLICATE)

    def has_seen(self, guid: str) -> bool:
        """Whether a delivery with this id has arrived."""
        return bool(self._redis.exists(_guid_key(guid)))

    def due(self, limit: int) -> list[str]:
        """The identities of the events that may be handled now, oldest first."""
        return texts(self._redis.zrangebyscore(self._due, 0, time.time(), 0, limit))

    def is_due(self, identity: str) -> bool:
        """False once another control worker has handled or postponed the event."""
        due = self._redis.zscore(self._due, identity)
        return due is not None and due <= time.time()

    def read(self, identity: str) -> Envelope | None:
        data = self._redis.hget(self._events, identity)
        return parse_record(Envelope, data, f"The event {identity}") if data else None

    def count_failure(self, identity: str) -> int:
        """Note one more failed attempt, and return how many there have been."""
        return self._redis.hincrby(self._attempts, identity)

    def postpone(self, identity: str, seconds: float) -> None:
        """Let the event wait. Does nothing if it has been removed meanwhile."""
        self._redis.zadd(self._due, {identity: time.time() + seconds}, xx=True)

    def remove(self, identity: str) -> None:
        """Drop an event that is handled, or given up on."""
        with self._redis.pipeline() as transaction:
            transaction.zrem(self._due, identity)
            transaction.hdel(self._events, identity)
            transaction.hdel(self._attempts, identity)
            transaction.execute()
