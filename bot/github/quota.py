"""Each person's commands in the last hour."""

import time
from typing import Literal

from bot.github.context import Context
from bot.github.events import Commented
from workers.queue.connection import key

_HOUR_SECONDS = 3600


def spend(context: Context, event: Commented) -> Literal["granted", "refused", "told"]:
    """Count a command against its author's hourly limit. Handling a comment twice gives the same answer.

    Past the limit, the first comment of the hour on a thread is "refused", and gets a reply. Later ones are "told"
    already, and get none.
    """
    redis, now, user = context.redis, time.time(), event.user.lower()
    spent = key("github", "quota", user)
    with context.lock(f"quota:{user}"):
        redis.zremrangebyscore(spent, 0, now - _HOUR_SECONDS)
        if redis.zscore(spent, event.identity) or redis.zcard(spent) < context.settings.limits.requests_per_hour:
            redis.zadd(spent, {event.identity: now}, nx=True)
            redis.expire(spent, _HOUR_SECONDS)
            return "granted"
    told = key("github", "quota", user, event.repo, str(event.thread))
    redis.set(told, event.identity, ex=_HOUR_SECONDS, nx=True)
    return "refused" if redis.get(told) == event.identity.encode() else "told"


def turn_away(context: Context, event: Commented) -> None:
    """Remember for an hour that the author lacks write permission."""
    context.redis.set(_turned_away_key(event), 1, ex=_HOUR_SECONDS)


def was_turned_away(context: Context, event: Commented) -> bool:
    """Whether the author was refused in the last hour for lack of write permission."""
    return bool(context.redis.exists(_turned_away_key(event)))


def _turned_away_key(event: Commented) -> str:
    return key("github", "turned-away", event.user.lower(), event.repo)
