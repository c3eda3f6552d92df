"""GitHub never sends a delivery twice, so those that the service missed are read from its deliveries API."""

import logging
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import islice, takewhile
from urllib.parse import urlsplit

from github.Hook import Hook
from github.HookDelivery import HookDeliverySummary
from github.PaginatedList import PaginatedList
from github.Repository import Repository
from github.Requester import Requester
from redis import Redis, RedisError

from bot.github.account import Account
from bot.github.client import GitHubDownError
from bot.github.events import EVENT_NAMES, MalformedError, read_event
from bot.github.inbox import Inbox
from config.errors import UserError
from config.settings import DAY, Settings
from workers.queue.connection import key

logger = logging.getLogger(__name__)

WEBHOOK_PATH = "/webhook"
CHECKED_KEY = key("github", "recovery", "checked")
"""Exists until the next look is due. The receiver deletes it after it had to turn a delivery down."""

_PERIOD_SECONDS = 60
_AFTER_FAULT_SECONDS = 5
_LISTED_SECONDS = 3 * DAY
# Each look starts this long before the last one: a delivery can be listed late, and GitHub's clock is not ours.
_OVERLAP_SECONDS = 600
_MOST_DELIVERIES = 20_000
_ACCEPTED = 202
# The receiver's answers that another delivery would not change: ignored, malformed, unsigned and too large.
_SETTLED = (200, 400, 401, 413)


def own_hooks(api: Repository) -> list[Hook]:
    """The repository's webhooks that lead to a service like this one."""
    return [hook for hook in api.get_hooks() if urlsplit(hook.config.get("url", "")).path.endswith(WEBHOOK_PATH)]


class Recovery:
    def __init__(self, redis: Redis, settings: Settings, account: Account, inbox: Inbox) -> None:
        self._redis = redis
        self._settings = settings
        self._account = account
        self._inbox = inbox
        self._just_started = True
        self._warn_once = cache(logger.warning)

    def run_if_due(self) -> None:
        """Put missed deliveries into the inbox: at start-up, and then once a minute among all control workers."""
        if not (self._account.can_write and self._settings.repos):
            return
        if not self._redis.set(CHECKED_KEY, 1, ex=_PERIOD_SECONDS, nx=not self._just_started):
            return
        self._just_started = False
        for repo in [None] if self._account.is_app else self._settings.repos:
            try:
                self._recover_app() if repo is None else self._recover_repo(repo)
            except GitHubDownError as error:
                logger.warning("Could not look for missed deliveries: %s", error)
                self._redis.expire(CHECKED_KEY, _AFTER_FAULT_SECONDS)
                return
            except UserError as error:
                self._warn_once("Missed deliveries of %s cannot be recovered: %s", repo or "the App", str(error))
            except RedisError:
                raise
            except Exception:
                logger.exception("Could not look for missed deliveries")

    def _recover_app(self) -> None:
        with self._account.app() as client:
            self._recover(client.requester, "/app/hook/deliveries")

    def _recover_repo(self, repo: str) -> None:
        with self._account.repository(repo) as api:
            for hook in own_hooks(api):
                self._recover(api.requester, f"/repos/{repo}/hooks/{hook.id}/deliveries")

    def _recover(self, requester: Requester, path: str) -> None:
        cursor, now = key("github", "recovery", path), time.time()
        last_look = float(self._redis.get(cursor) or 0)
        for delivery in reversed(list(self._missed(requester, path, last_look))):
            _, full = requester.requestJsonAndCheck("GET", f"{path}/{delivery.id}")
            with suppress(MalformedError):
                event = read_event(full["event"], full["request"]["payload"], self._settings)
                if event and self._inbox.add(event, full["guid"]):
                    logger.info("Recovered the missed delivery of %s", event.identity)
        self._redis.set(cursor, now, ex=_LISTED_SECONDS)

    def _missed(self, requester: Requester, path: str, last_look: float) -> Iterator[HookDeliverySummary]:
        """The deliveries since the last look that the bot wants and has not seen, newest first."""
        since = max(last_look - _OVERLAP_SECONDS, time.time() - _LISTED_SECONDS)
        listed = islice(PaginatedList(HookDeliverySummary, requester, path, None), _MOST_DELIVERIES)
        # Accepted deliveries are checked too, since a crash of Redis can lose them. Not at the first look, though:
        # an earlier install may have handled those.
        settled = _SETTLED if last_look else (*_SETTLED, _ACCEPTED)
        for delivery in takewhile(lambda each: not each.delivered_at or each.delivered_at.timestamp() >= since, listed):
            wanted = delivery.event in EVENT_NAMES and delivery.status_code not in settled
            if wanted and not self._inbox.has_seen(delivery.guid or ""):
                yield delivery
