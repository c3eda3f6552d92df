"""Find the unfinished bisection that the same `run` command left in a state folder, if it still holds.

Each has three files in `unfinished`: a pointer that holds its id, a lock, and the digests of its scripts.
"""

import json
import re
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from bot.coordinator import lifecycle
from bot.coordinator.scripts import script_digests
from bot.history.ends import resolve_ends
from bot.history.sources import Sources
from bot.record.bisection import Bisection
from bot.record.history import History
from bot.record.request import Request
from bot.store.folder_store import FolderStore
from bot.store.format import UnreadableRecordError
from workers.config.errors import UserError
from workers.identity import question_key
from workers.system.locks import locked
from workers.system.state_folder import locks_of_unfinished

_REVISIONS = ("head", "base", "bad", "good", "revision")


def resume_or_start(
    store: FolderStore,
    request: Request,
    state: Path,
    held: ExitStack,
    *,
    resume: bool,
    fetch_token: str | None = None,
    say: Callable[[str], None] = lambda text: None,
) -> Bisection:
    """A finished bisection is never an answer. `held` keeps the same command out until this one ends."""
    pointer = state / "unfinished" / question_key(request)
    with locked(state / "unfinished.lock"):
        waiting = _sweep(store, state)
        alone = held.enter_context(locked(pointer.with_suffix(".lock"), wait=False))
        if resume and not alone:
            raise UserError(f"The same bisection is already running in {state}; wait for it, or give another --state.")
        older = next((path for path, left in waiting.items() if _asks_the_same(left.request, request)), None)
        if resume and older and not pointer.exists():
            older.replace(pointer)
    scripts = script_digests(request)
    if resume and (earlier := _unfinished(store, pointer)):
        sources = Sources(request, History(), state, lambda: fetch_token)
        if change := _edited(pointer, scripts) or _moved(earlier, sources):
            say(f"Starting afresh, not resuming {earlier.id}: {change}.")
        else:
            done = sum(bool(trial.result and not trial.result.trouble) for trial in earlier.trials)
            say(f"Resuming {earlier.id}, with {done} of its trials done.")
            earlier.request, earlier.resumed_after = request, len(earlier.trials)
            with store.lock(earlier.id):
                store.save(earlier)
            return earlier
    bisection = lifecycle.submit(store, request)
    if alone:
        # In this order, a crash never leaves an older bisection with newer digests.
        pointer.write_text(bisection.id)
        pointer.with_suffix(".scripts").write_text(json.dumps(scripts))
    return bisection


def _edited(pointer: Path, scripts: dict[str, str]) -> str | None:
    """The first release kept no digests."""
    with suppress(FileNotFoundError, ValueError):
        then = json.loads(pointer.with_suffix(".scripts").read_text())
        return next((f"{path} has changed since" for path in then if then[path] != scripts.get(path)), None)
    return None


def _moved(earlier: Bisection, sources: Sources) -> str | None:
    """Which name, typed or implied, now means another commit than the bisection took it for."""
    request, then = sources.request, earlier.history.ends
    typed = {field: getattr(request, field) for field in _REVISIONS}
    implies_head = (request.consumer and not request.head) or (request.mode == "fix" and not request.good)
    if then is None or not (implies_head or any(not re.fullmatch("[0-9a-f]{40}", n) for n in typed.values() if n)):
        return None
    now = resolve_ends(sources)
    commits = [(typed[field] or f"the {field} commit", getattr(then, field), getattr(now, field)) for field in typed]
    if line := earlier.history.lines.get(request.dependency or ""):
        commits.append((f"{line.repository}'s HEAD", line.commits[0].sha, sources.open(line.url).resolve("HEAD")))
    moves = (f"{name} has moved from {old!s:.10} to {new!s:.10}" for name, old, new in commits if old != new)
    return next(moves, None)


def _unfinished(store: FolderStore, pointer: Path) -> Bisection | None:
    bisection = store.find(pointer.read_text()) if pointer.exists() else None
    return bisection if bisection and bisection.verdict is None else None


def _asks_the_same(earlier: Request, request: Request) -> bool:
    """An earlier release read the log in its own way, so it left the same question under another key."""
    then, now = earlier.target, request.target
    same_error = then and now and (then.key.error, then.key.line) == (now.key.error, now.key.line)
    return bool(same_error) and question_key(earlier.but(target=now)) == question_key(request)


def _sweep(store: FolderStore, state: Path) -> dict[Path, Bisection]:
    """Drop the files of finished bisections. Returns the others that nothing is running, by their pointers."""
    waiting = {}
    for lock in locks_of_unfinished(state):
        with suppress(UnreadableRecordError), locked(lock, wait=False) as idle:
            if idle and (bisection := _unfinished(store, pointer := lock.with_suffix(""))):
                waiting[pointer] = bisection
            elif idle:
                for suffix in ("", ".scripts", ".lock"):
                    lock.with_suffix(suffix).unlink(missing_ok=True)
    return waiting
