"""Drive the coordinator in this process, over a state folder."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from bot.coordinator import lifecycle
from bot.coordinator.advance import advance
from bot.coordinator.local_fleet import LocalFleet
from bot.coordinator.prepare import prepare
from bot.coordinator.resuming import resume_or_start
from bot.record.bisection import Bisection
from bot.record.request import Request
from bot.specs.recipes import recipe_for
from bot.store.folder_store import FolderStore
from workers.config.settings import Settings
from workers.config.variables import guard_secrets
from workers.executors import backend
from workers.host.disposable import keeping_files_of
from workers.host.gpus import find_gpus, require_gpus
from workers.host.slot import open_slot

# Each look replays the whole inquiry. A trial's end is announced, so looks are rare while one runs.
_LOOK_SECONDS, _LOOK_SECONDS_WHILE_RUNNING = 0.5, 3


class Interrupted(Exception):
    """Ctrl-C. The bisection carries what is known, and its stored record can be resumed."""

    def __init__(self, bisection: Bisection) -> None:
        self.bisection = bisection


def run_locally(
    request: Request,
    settings: Settings,
    state: Path,
    *,
    jobs: int,
    resume: bool,
    fetch_token: str | None,
    show: Callable[[Bisection], None],
    say: Callable[[str], None] = lambda text: None,
) -> Bisection:
    recipe = recipe_for(request, request.environment)
    wants_gpus = recipe.gpus or any(environment.gpus for environment in request.settings.environments.values())
    guard_secrets(name for repo in settings.repos.values() for name in repo.secrets)
    gpus = find_gpus() if wants_gpus else []
    require_gpus(gpus, recipe.own_gpus, recipe.gpu_model)
    backend(recipe.executor).check()
    backend(recipe.executor).fetch(recipe.image, say)
    store = FolderStore(state)
    with ExitStack() as stack:
        slots = [stack.enter_context(open_slot(state, settings.worker, gpus)) for _ in range(jobs)]
        store.prune(settings.service)
        bisection = resume_or_start(store, request, state, stack, resume=resume, fetch_token=fetch_token, say=say)
        stack.enter_context(keeping_files_of(state, bisection.id))
        fleet = LocalFleet(slots, store, fetch_token)
        stack.callback(fleet.halt)
        try:
            while bisection.active:
                fleet.news.clear()
                step = advance(store, fleet, bisection.id)
                show(bisection := step.bisection)
                if step.needs_history:
                    prepare(store, bisection.id, state, lambda: fetch_token, show=show)
                elif bisection.active:
                    fleet.news.wait(_LOOK_SECONDS_WHILE_RUNNING if bisection.running else _LOOK_SECONDS)
        except KeyboardInterrupt:
            fleet.halt()
            raise Interrupted(_as_interrupted(store, fleet, bisection.id, state)) from None
    return bisection


def _as_interrupted(store: FolderStore, fleet: LocalFleet, bisection_id: str, state: Path) -> Bisection:
    """Keeps the trials that had just ended, and starts no more."""
    bisection = advance(store, fleet, bisection_id).bisection
    if bisection.verdict is None:
        reason = f"Interrupted; the same command with `--state {state}` resumes from here."
        lifecycle.finish(bisection, lifecycle.stopped_short(bisection, reason))
    return bisection
