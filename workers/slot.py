"""A place for one trial at a time, which keeps its last checkout and build."""

import itertools
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from config.model import Value
from config.settings import Worker
from config.variables import SECRETS, without
from workers.gpus import Gpu, suitable
from workers.leftovers import sweep, sweep_if_free
from workers.locks import locked
from workers.processes import Guard
from workers.trial import Recipe
from workers.workspace import Workspace


class SlotStatus(Value):
    """What a slot tells the coordinator about itself."""

    name: str
    gpus: tuple[Gpu, ...] = ()
    runs_locally: bool = True
    holds: str | None = None
    """The key of the build that it can test again."""
    commit: str | None = None
    """The XLA commit that it built last."""
    trial: str | None = None
    draining: bool = False

    def can_run(self, recipe: Recipe) -> bool:
        has_gpus = len(suitable(self.gpus, recipe.gpu_model)) >= recipe.gpus
        return has_gpus and not self.draining and (self.runs_locally or recipe.executor != "local")


@dataclass
class Slot:
    folder: Path
    state: Path
    settings: Worker
    status: SlotStatus
    workspace: Workspace | None = None

    def update(self, **changes: object) -> None:
        self.status = self.status.model_copy(update=changes)


@contextmanager
def open_slot(state: Path, settings: Worker, gpus: list[Gpu], prefix: str = "slot") -> Iterator[Slot]:
    """The first slot of the state folder that no process holds."""
    state.mkdir(parents=True, exist_ok=True, mode=0o700)
    for number in itertools.count(1):
        folder = state / "slots" / str(number)
        with locked(folder / "lock", wait=False) as taken:
            if not taken:
                continue
            sweep(folder)
            guard = Guard([sys.executable, "-P", "-m", "workers.leftovers", str(folder)], without(SECRETS))
            try:
                yield Slot(folder, state, settings, SlotStatus(name=f"{prefix}-{number}", gpus=tuple(gpus)))
            finally:
                guard.dismiss()
            return


def sweep_free_slots(state: Path) -> None:
    for folder in state.glob("slots/*"):
        sweep_if_free(folder)
