"""`prepare`: read from git whatever the inquiry lacks. It may take minutes, so it holds no lock meanwhile."""

import logging
import time
from collections.abc import Callable
from pathlib import Path

from bot.coordinator.lifecycle import BUG
from bot.history.sources import Sources
from bot.inquiry.case import Case, Offer
from bot.inquiry.inquire import inquire
from bot.inquiry.signals import NeedsHistory, Unfinished
from bot.record.bisection import Bisection
from bot.record.history import Problem
from bot.record.request import Request
from bot.store.base import Store
from workers.config.errors import OutageError, UnavailableError, UserError, wait_asked
from workers.config.variables import redact
from workers.git.mirror import NoAccessError

logger = logging.getLogger(__name__)


def prepare(
    store: Store,
    bisection_id: str,
    state: Path,
    fetch_token: Callable[[], str | None],
    complete: Callable[[Request], Request] = lambda request: request,
    forget_token: Callable[[], None] = lambda: None,
    show: Callable[[Bisection], None] = lambda bisection: None,
) -> None:
    """`complete` fills in a request that names only its PR. `forget_token` is called when a token was refused."""
    draft = store.load(bisection_id)
    sources = Sources(draft.request, draft.history, state, fetch_token)
    just_read: str | None = None
    while time.time() >= draft.history.retry_at and (needs := _lacking(draft)):
        try:
            if draft.request.pr and not draft.request.head:
                draft.request = sources.request = complete(draft.request)
                draft.target = draft.request.target
            before = draft.history.model_dump_json() if needs.name == just_read else None
            needs.read(sources)
            stuck = before and before == draft.history.model_dump_json()
            assert not stuck, f"The inquiry looks for {needs.name} in another place than it is kept in"
            just_read = needs.name
            draft.history.faults, draft.history.outage_since, draft.progress.setback = 0, None, None
        except Exception as error:
            if isinstance(error, NoAccessError):
                forget_token()
            _record_failure(draft, needs.name, error)
            sources = Sources(draft.request, draft.history, state, fetch_token)
        if not _store(store, draft):
            return
        show(draft)


def _lacking(draft: Bisection) -> NeedsHistory | None:
    try:
        if draft.verdict is None:
            inquire(Case(draft, lambda need: Offer(), time.time()))
    except NeedsHistory as needs:
        return needs
    except Unfinished:
        pass
    return None


def _record_failure(draft: Bisection, name: str, error: Exception) -> None:
    history, limits = draft.history, draft.request.limits
    if not isinstance(error, UserError | OSError):
        logger.error("Cannot read %s", name, exc_info=error, extra={"bisection": draft.id})
        history.problems[name] = Problem(reason=BUG, setup_error=False)
        return
    if isinstance(error, OutageError) and draft.request.waits_out_outages:
        history.outage_since = history.outage_since or time.time()
    lasted = time.time() - history.outage_since if history.outage_since and isinstance(error, OutageError) else None
    # Only a rate limit, or an outage that is waited out, gives a pause with no attempt left.
    if wait := wait_asked(error) or limits.retry_pause(limits.attempts, outage=lasted):
        _put_off(draft, wait, error)
        return
    history.faults += 1
    if _may_pass(error, draft.request) and (wait := limits.retry_pause(history.faults)) is not None:
        _put_off(draft, wait, error)
    else:
        reason = str(error) if isinstance(error, UserError) else f"Cannot read {name} ({error}); check the disk."
        history.problems[name], history.faults = Problem(reason=reason, setup_error=True), 0


def _put_off(draft: Bisection, seconds: float, error: Exception) -> None:
    logger.warning("Waiting to read the history again: %s", error, extra={"bisection": draft.id})
    draft.history.retry_at, draft.progress.setback = time.time() + seconds, redact(str(error))


def _may_pass(error: Exception, request: Request) -> bool:
    """An App's token can be withdrawn at any time, and is then renewed."""
    renewable = request.settings.private and request.origin.kind != "run"
    return isinstance(error, UnavailableError | OSError) or (renewable and isinstance(error, NoAccessError))


def _store(store: Store, draft: Bisection) -> bool:
    with store.lock(draft.id):
        current = store.load(draft.id)
        if current.verdict or len(current.earlier_rounds) != len(draft.earlier_rounds):
            return False
        current.history, current.request = draft.history, draft.request
        current.target, current.progress.setback = current.target or draft.target, draft.progress.setback
        store.save(current)
    return True
