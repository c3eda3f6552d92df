"""Start, end and restart a bisection's record."""

import secrets
import time

from bot.coordinator.near_misses import notes_on_near_misses
from bot.record.bisection import Bisection, Progress, Round
from bot.record.history import History
from bot.record.request import Request
from bot.record.verdict import Verdict
from bot.store.base import Store
from workers.config.errors import UserError
from workers.config.model import digest

BUG = "The bot hit a fault of its own; its log has the details, which belong in a bug report."

_ID_DIGITS = 12


def id_for(key: str | None) -> str:
    return (digest(key) if key else secrets.token_hex(_ID_DIGITS))[:_ID_DIGITS]


def submit(store: Store, request: Request, key: str | None = None) -> Bisection:
    """The same key always gives the same bisection."""
    name = id_for(key)
    with store.lock(name):
        if existing := store.find(name):
            return existing
        bisection = Bisection(id=name, request=request, created=time.time(), target=request.target)
        store.save(bisection)
        return bisection


def cancel(store: Store, bisection_id: str, reason: str) -> Bisection:
    with store.lock(bisection_id):
        bisection = store.load(bisection_id)
        if bisection.verdict is None:
            bisection.cancelled = True
            finish(bisection, stopped_short(bisection, reason))
            store.save(bisection)
        return bisection


def resume(store: Store, bisection_id: str) -> Bisection:
    """Go on with a cancelled bisection, keeping its trials. One that is running is left as it is."""
    with store.lock(bisection_id):
        bisection = store.load(bisection_id)
        if bisection.cancelled:
            bisection.cancelled, bisection.verdict, bisection.finished = False, None, None
            bisection.progress.activity = "Resuming"
            store.save(bisection)
        elif bisection.verdict:
            raise UserError(f"The bisection {bisection_id} ran to its end; `retry` runs it again.")
        return bisection


def retry(store: Store, bisection_id: str) -> Bisection:
    """Ask the same question again, trusting no earlier trial."""
    with store.lock(bisection_id):
        old = store.load(bisection_id)
        if old.verdict is None:
            raise UserError(f"The bisection {bisection_id} is still running; wait for it, or cancel it first.")
        # Trials that are still stopping stay, so that their slots are not given out twice.
        done = [trial for trial in old.trials if trial.result]
        stopping = [trial.but(stopping=True, distrusted=True) for trial in old.running]
        bisection = Bisection(
            id=old.id,
            request=old.request,
            created=old.created,
            history=History(patches=old.history.patches),
            target=old.request.target,
            trials=stopping,
            earlier_rounds=[*old.earlier_rounds, Round(verdict=old.verdict, trials=done)],
        )
        store.save(bisection)
        for trial in done:
            if trial.result and trial.result.reuse_key:
                store.remember(trial.result.reuse_key, None)
        return bisection


def stopped_short(bisection: Bisection, reason: str, *, setup_error: bool = False) -> Verdict:
    """What is known, for a bisection that cannot go on."""
    progress = bisection.progress
    if progress.so_far:
        return progress.so_far.but(notes=(*progress.so_far.notes, reason), triage=progress.triage)
    failure = bisection.target.key if bisection.target else None
    verdict = Verdict(
        kind="inconclusive", reason=reason, setup_error=setup_error, failure=failure, triage=progress.triage
    )
    if (line := bisection.searched_line) is None:
        return verdict
    positions = progress.candidates or range(1, line.size + 1)
    candidates = tuple(line.change_at(position).sha for position in positions)
    suspects = line.suspects_among(candidates)
    return verdict.but(candidates=candidates, suspects=suspects, repository=line.repository, url=line.url)


def finish(bisection: Bisection, verdict: Verdict) -> None:
    bisection.verdict = verdict.noting(*notes_on_near_misses(bisection))
    bisection.finished = time.time()
    progress = bisection.progress
    bisection.progress = Progress(
        activity="Finished", line=progress.line, candidates=progress.candidates, belief=progress.belief
    )
    for trial in bisection.running:
        trial.stopping = True
