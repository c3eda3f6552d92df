"""Find the unfinished bisection that the same `run` command left in a state folder."""

from contextlib import ExitStack, suppress
from pathlib import Path

from bot.coordinator import lifecycle
from bot.record.bisection import Bisection
from bot.record.request import Request
from bot.store.folder_store import FolderStore
from bot.store.format import UnreadableRecordError
from config.errors import UserError
from config.model import digest
from workers.system.locks import locked


def resume_or_start(store: FolderStore, request: Request, state: Path, held: ExitStack, *, resume: bool) -> Bisection:
    """A finished bisection is never an answer. `held` keeps the same command out until this one ends."""
    pointer = state / "unfinished" / digest(request.model_dump(mode="json", exclude={"limits", "origin"}))
    with locked(state / "unfinished.lock"):
        _drop_finished(store, pointer.parent)
        alone = held.enter_context(locked(pointer.with_suffix(".lock"), wait=False))
    if resume and not alone:
        raise UserError(f"The same bisection is already running in {state}; wait for it, or give another --state.")
    if resume and (earlier := _unfinished(store, pointer)):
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


def _drop_finished(store: FolderStore, folder: Path) -> None:
    for lock in folder.glob("*.lock"):
        with suppress(UnreadableRecordError), locked(lock, wait=False) as idle:
            if idle and not _unfinished(store, pointer := lock.with_suffix("")):
                pointer.unlink(missing_ok=True)
                lock.unlink()
