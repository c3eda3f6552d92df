"""`prepare`: read from git whatever the inquiry lacks. It may take minutes, so it holds no lock meanwhile."""

import logging
import time
from collections.abc import Callable
from pathlib import Path

from bot.coordinator.fleet import Offer
from bot.coordinator.lifecycle import BUG
from bot.history.sources import Sources
from bot.inquiry.case import Case
from bot.inquiry.inquire import inquire
from bot.inquiry.signals import NeedsHistory, Unfinished
from bot.record.bisection import Bisection
from bot.record.history import Problem
from bot.record.request import Request
from bot.store.base import Store
from config.errors import UnavailableError, UserError
from workers.git.mirror import discard_if_damaged
from workers.git.repository import GitError

logger = logging.getLogger(__name__)


def prepare(
    store: Store,
    bisection_id: str,
    state: Path,
    fetch_token: Callable[[], str | None],
    complete: Callable[[Request], Request] = lambda request: request,
) -> None:
    """`complete` fills in a request that names only its PR."""
    draft = store.load(bisection_id)
    sources = Sources(draft.request, draft.history, state, fetch_token)
    while time.time() >= draft.history.retry_at and (needs := _lacking(draft)):
        try:
            if draft.request.pr and not draft.request.head:
                draft.request = sources.request = complete(draft.request)
                draft.target = draft.request.target
            needs.read(sources)
            draft.history.faults = 0
        except Exception as error:
            _record_failure(draft, needs.name, error, state)
        if not _store(store, draft):
            return


def _lacking(draft: Bisection) -> NeedsHistory | None:
    try:
        if draft.verdict is None:
            inquire(Case(draft, lambda need: Offer(), time.time()))
    except NeedsHistory as needs:
        return needs
    except Unfinished:
        pass
    return None


def _record_failure(draft: Bisection, name: str, error: Exception, state: Path) -> None:
    history, limits, settings = draft.history, draft.request.limits, draft.request.settings
    if not isinstance(error, UserError | OSError):
        logger.error("Cannot read %s", name, exc_info=error, extra={"bisection": draft.id})
        history.problems[name] = Problem(reason=BUG, setup_error=False)
        return
    if isinstance(error, GitError):
        dependencies = (recipe.url for recipe in settings.dependencies.values())
        for url in filter(None, (settings.upstream, settings.url, *settings.forks, *dependencies)):
            discard_if_damaged(url, state)
    history.faults += 1
    if isinstance(error, UnavailableError | OSError) and history.faults < limits.attempts:
        logger.warning("Cannot read %s yet: %s", name, error, extra={"bisection": draft.id})
        history.retry_at = time.time() + limits.backoff_seconds * 2 ** (history.faults - 1)
    else:
        reason = str(error) if isinstance(error, UserError) else f"Cannot read {name} ({error}); check the disk."
        history.problems[name], history.faults = Problem(reason=reason, setup_error=True), 0


def _store(store: Store, draft: Bisection) -> bool:
    with store.lock(draft.id):
        current = store.load(draft.id)
        if current.verdict or len(current.earlier_rounds) != len(draft.earlier_rounds):
            return False
        current.history, current.request = draft.history, draft.request
        current.target = current.target or draft.target
        store.save(current)
    return True
