"""Find the unfinished bisection that the same `run` command left in a state folder."""

from contextlib import ExitStack, suppress
from pathlib import Path

from bot.coordinator import lifecycle
from bot.record.bisection import Bisection
from bot.record.request import Request
from bot.store.folder_store import FolderStore
from bot.store.format import UnreadableRecordError
from config.errors import UserError
from workers.identity import question_key
from workers.system.locks import locked


def resume_or_start(store: FolderStore, request: Request, state: Path, held: ExitStack, *, resume: bool) -> Bisection:
    """A finished bisection is never an answer. `held` keeps the same command out until this one ends."""
    pointer = state / "unfinished" / question_key(request)
    with locked(state / "unfinished.lock"):
        _drop_finished(store, pointer.parent)
        alone = held.enter_context(locked(pointer.with_suffix(".lock"), wait=False))
    if resume and not alone:
        raise UserError(f"The same bisection is already running in {state}; wait for it, or give another --state.")
    if resume and (earlier := _unfinished(store, pointer) or _take_over(store, request, pointer)):
        earlier.request = request
        with store.lock(earlier.id):
            store.save(earlier)
        return earlier
    bisection = lifecycle.submit(store, request)
    if alone:
        pointer.write_text(bisection.id)
    return bisection


def _unfinished(store: FolderStore, pointer: Path) -> Bisection | None:
    bisection = store.find(pointer.read_text()) if pointer.exists() else None
    return bisection if bisection and bisection.verdict is None else None


def _take_over(store: FolderStore, request: Request, pointer: Path) -> Bisection | None:
    """The same question as an earlier release left it. That release read the log in its own way, so its key differs."""
    for lock in pointer.parent.glob("*.lock"):
        with suppress(UnreadableRecordError), locked(lock, wait=False) as idle:
            earlier = _unfinished(store, lock.with_suffix("")) if idle else None
            if earlier and (then := earlier.request.target) and request.target:
                same_question = question_key(earlier.request.but(target=request.target)) == pointer.name
                if same_question and (then.key.error, then.key.line) == (
                    request.target.key.error,
                    request.target.key.line,
                ):
                    lock.with_suffix("").replace(pointer)
                    return earlier
    return None


def _drop_finished(store: FolderStore, folder: Path) -> None:
    for lock in folder.glob("*.lock"):
        with suppress(UnreadableRecordError), locked(lock, wait=False) as idle:
            if idle and not _unfinished(store, pointer := lock.with_suffix("")):
                pointer.unlink(missing_ok=True)
                lock.unlink()
