"""A place for one trial at a time, which keeps its last checkout and build."""

import itertools
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from config.model import Value
from config.settings import Worker
from config.variables import SECRETS, without
from workers.gpus import Gpu, describe_need, suitable
from workers.leftovers import sweep, sweep_if_free
from workers.locks import locked
from workers.processes import Guard
from workers.trial import Need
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
    public_key: str = ""
    draining: bool = False
    engine_down: bool = False
    disk_full: bool = False

    def lacks(self, need: Need) -> str | None:
        """What keeps it from a trial, as the words after "No worker"."""
        if len(suitable(self.gpus, need.gpu_model)) < need.gpus:
            return f"has {describe_need(need.gpus, need.gpu_model)}; start `xla-bisect worker` on a machine that does"
        if need.executor == "local" and not self.runs_locally:
            return 'runs trials outside containers; give one the config that says `executor = "local"`'
        if need.executor == "docker" and self.engine_down:
            return "can reach its Docker engine; start Docker, or give the worker access to it"
        if self.disk_full:
            return "has free disk space; make room, or lower `worker.cache_gb`"
        return "takes new trials; start `xla-bisect worker`" if self.draining else None


@dataclass
class Slot:
    folder: Path
    state: Path
    settings: Worker
    status: SlotStatus
    workspace: Workspace | None = None
    _updating: threading.Lock = field(default_factory=threading.Lock)

    def update(self, **changes: object) -> None:
        with self._updating:
            self.status = self.status.model_copy(update=changes)


@contextmanager
def open_slot(state: Path, settings: Worker, gpus: list[Gpu]) -> Iterator[Slot]:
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
                yield Slot(folder, state, settings, SlotStatus(name=f"slot-{number}", gpus=tuple(gpus)))
            finally:
                guard.dismiss()
            return


def sweep_free_slots(state: Path) -> None:
    for folder in state.glob("slots/*"):
        sweep_if_free(folder)
