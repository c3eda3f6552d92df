"""GitHub never sends a delivery twice, so those that the service missed are read from its deliveries API.

A backlog can be larger than the hour's quota, and shares a thread with live commands. So the work is kept in Redis, as
listings under way and deliveries yet to fetch, and is done in short turns with only the first half of each quota.
"""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import cache
from itertools import takewhile

from github.Requester import Requester
from redis import Redis, RedisError

from bot.github.account import Account
from bot.github.client import GONE, GitHubDownError, RefusedError, get_page, unless_refused
from bot.github.events import Json, MalformedError, may_matter, read_event
from bot.github.hooks import own_hooks
from bot.github.inbox import Inbox
from bot.github.lock import BusyError, holding
from workers.config.errors import UserError
from workers.config.model import Value
from workers.config.settings import DAY, Settings
from workers.queue.connection import key, texts

logger = logging.getLogger(__name__)

CHECKED_KEY = key("github", "recovery", "checked")
"""Exists until the next look is due. The receiver deletes it after it had to turn a delivery down."""
_PAUSED, _LISTINGS, _BACKLOG, _CALLS = (
    key("github", "recovery", n) for n in ("paused", "listings", "backlog", "calls")
)

_PERIOD_SECONDS = 60
_AFTER_FAULT_SECONDS = 5
_LISTED_SECONDS = 3 * DAY
# Each look starts this long before the last one: a delivery can be listed late, and GitHub's clock is not ours.
_OVERLAP_SECONDS = 600
# Listing and fetching each get this long in a turn. Few are fetched at once, as handling them costs quota too.
_TURN_SECONDS, _TURN_DELIVERIES = 1, 20
_QUOTA_KEPT = 0.5
# Half of GitHub's limit for one minute, which no header announces.
_CALLS_A_MINUTE = 450
_ACCEPTED = 202
# The receiver's answers that another delivery would not change: ignored, malformed, unsigned and too large.
_SETTLED = (200, 400, 401, 413)


class _Listing(Value):
    """How far one hook's deliveries have been listed, newest first. `repo` is None for the App's hook."""

    repo: str | None
    path: str
    page: str
    started: float
    last_look: float


class _Missed(Value):
    repo: str | None
    path: str
    guid: str
    time: float


class Recovery:
    def __init__(self, redis: Redis, settings: Settings, account: Account, inbox: Inbox) -> None:
        self._redis = redis
        self._settings = settings
        self._account = account
        self._inbox = inbox
        self._just_started = True
        self._known_hooks: set[str] = set()
        self._warn_once = cache(logger.warning)

    def run_if_due(self) -> None:
        """Take one turn. A new look begins at start-up, and then once a minute among all control workers."""
        if not (self._account.can_write and self._settings.repos) or self._redis.exists(_PAUSED):
            return
        if self._redis.set(CHECKED_KEY, 1, ex=_PERIOD_SECONDS, nx=not self._just_started):
            self._just_started = False
            for repo in [None] if self._account.is_app else self._settings.repos:
                with self._attempt(repo):
                    self._begin_look(repo)
        if self._redis.exists(_LISTINGS, _BACKLOG):
            with suppress(BusyError), holding(self._redis, "recovery", _AFTER_FAULT_SECONDS):
                self._list_some()
                self._fetch_some()

    def _begin_look(self, repo: str | None) -> None:
        paths = ["/app/hook/deliveries"]
        if repo:
            with self._account.repository(repo) as api:
                hooks = own_hooks(api, self._settings.service.url, self._known_hooks)
            paths = [f"/repos/{repo}/hooks/{hook.id}/deliveries" for hook in hooks]
        for path in paths:
            last_look = float(self._redis.get(_cursor(path)) or 0)
            listing = _Listing(
                repo=repo, path=path, page=f"{path}?per_page=100", started=time.time(), last_look=last_look
            )
            self._redis.hsetnx(_LISTINGS, path, listing.model_dump_json())

    def _list_some(self) -> None:
        end = time.monotonic() + _TURN_SECONDS
        while self._may_go_on(end) and (listings := self._redis.hvals(_LISTINGS)):
            listing = _Listing.model_validate_json(listings[0])
            with self._attempt(listing.repo):
                try:
                    with self._client(listing.repo) as requester:
                        self._list_page(requester, listing)
                except (RefusedError, LookupError, ValueError):
                    # It would fail again. Its hook's next look starts from the same place.
                    self._redis.hdel(_LISTINGS, listing.path)
                    raise
                continue
            return

    def _list_page(self, requester: Requester, listing: _Listing) -> None:
        """Put one page's missed deliveries into the backlog, and store where the listing goes on."""
        page, following = get_page(requester, listing.page)
        since = max(listing.last_look - _OVERLAP_SECONDS, time.time() - _LISTED_SECONDS)
        recent = list(takewhile(lambda delivery: _time_of(delivery) >= since, page))
        # Accepted deliveries are checked too, since a crash of Redis can lose them. Not at the first look, though:
        # an earlier install may have handled those.
        settled = _SETTLED if listing.last_look else (*_SETTLED, _ACCEPTED)
        repos = [repo for name, repo in self._settings.repos.items() if listing.repo in (None, name)]
        for each in recent:
            wanted = each["status_code"] not in settled and may_matter(each["event"], each.get("action"), repos)
            if wanted and not self._is_known(each["guid"]):
                path = f"{listing.path}/{each['id']}"
                missed = _Missed(repo=listing.repo, path=path, guid=each["guid"], time=_time_of(each))
                # Comments come first, since someone may be waiting, and then the newest.
                rank = missed.time + 2 * _LISTED_SECONDS * (each["event"] == "issue_comment")
                self._redis.zadd(_BACKLOG, {missed.model_dump_json(): rank})
        if following and len(recent) == len(page):
            self._redis.hset(_LISTINGS, listing.path, listing.but(page=following).model_dump_json())
        else:
            self._redis.set(_cursor(listing.path), listing.started, ex=_LISTED_SECONDS)
            self._redis.hdel(_LISTINGS, listing.path)

    def _fetch_some(self) -> None:
        end = time.monotonic() + _TURN_SECONDS
        # A turn's deliveries are handled in the order in which they were sent.
        for entry in reversed(texts(self._redis.zrevrange(_BACKLOG, 0, _TURN_DELIVERIES - 1))):
            if not self._may_go_on(end):
                return
            missed = _Missed.model_validate_json(entry)
            # Until it is fetched, it stands behind the others, so that one which always fails holds up none.
            self._redis.zadd(_BACKLOG, {entry: -time.time()})
            with self._attempt(missed.repo):
                if missed.time > time.time() - _LISTED_SECONDS and not self._is_known(missed.guid):
                    self._fetch(missed)
                self._redis.zrem(_BACKLOG, entry)
                continue
            self._pause(_AFTER_FAULT_SECONDS)

    def _fetch(self, missed: _Missed) -> None:
        with unless_refused(*GONE), suppress(MalformedError):
            with self._client(missed.repo) as requester:
                _, full = requester.requestJsonAndCheck("GET", missed.path)
            event = read_event(full["event"], full["request"]["payload"], self._settings)
            if event and self._inbox.add(event, full["guid"]):
                logger.info("Recovered the missed delivery of %s", event.identity)
        self._redis.set(_fetched(missed.guid), 1, ex=_LISTED_SECONDS)

    def _is_known(self, guid: str) -> bool:
        return self._inbox.has_seen(guid) or bool(self._redis.exists(_fetched(guid)))

    def _may_go_on(self, end: float) -> bool:
        return time.monotonic() < end and not self._redis.exists(_PAUSED)

    def _pause(self, seconds: float) -> None:
        self._redis.set(_PAUSED, 1, ex=max(1, round(seconds)))

    @contextmanager
    def _client(self, repo: str | None) -> Iterator[Requester]:
        """For one call. Afterwards, recovery pauses if it has had its share."""
        with self._account.repository(repo) if repo else self._account.app() as client:
            yield client.requester
        remaining, limit = client.requester.rate_limiting
        self._redis.set(_CALLS, 0, ex=60, nx=True)
        if limit > 0 and remaining <= limit * _QUOTA_KEPT:
            logger.warning("Missed deliveries wait for the next hour's quota; the rest of this one is for live events")
            self._pause(min(client.requester.rate_limiting_resettime - time.time(), 3600))
        elif self._redis.incr(_CALLS) >= _CALLS_A_MINUTE:
            self._pause(self._redis.ttl(_CALLS))
            self._redis.delete(_CALLS)

    @contextmanager
    def _attempt(self, repo: str | None) -> Iterator[None]:
        """A step that fails is logged, and left for later."""
        try:
            yield
        except GitHubDownError as error:
            logger.warning("Could not look for missed deliveries: %s", error)
            self._redis.expire(CHECKED_KEY, _AFTER_FAULT_SECONDS)
            self._pause(_AFTER_FAULT_SECONDS)
        except UserError as error:
            self._warn_once("Missed deliveries of %s cannot be recovered: %s", repo or "the App", str(error))
        except RedisError:
            raise
        except Exception:
            logger.exception("Could not look for missed deliveries")


def _cursor(path: str) -> str:
    """Holds the time at which the last complete listing began."""
    return key("github", "recovery", path)


def _fetched(guid: str) -> str:
    """Marks a delivery that need not be fetched again, even if it was of no use."""
    return key("github", "recovery", "fetched", guid)


def _time_of(delivery: Json) -> float:
    return datetime.fromisoformat(delivery["delivered_at"]).timestamp()
