"""A place for one trial at a time, which keeps its last checkout and build."""

import itertools
import os
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from workers.config.model import Value
from workers.config.settings import Repo, Worker
from workers.config.variables import guard_secrets, without_secrets
from workers.host.gpus import Gpu, describe_need, suitable
from workers.host.workspace import Workspace
from workers.leftovers import choosing_slots, held_if_free, sweep
from workers.system import state_folder
from workers.system.locks import locked
from workers.system.processes import Guard
from workers.trial import Need

LEAST_FREE_BYTES = 64 << 20
_WARM_SECONDS = 5
_ONLY_CONTAINERS = 'runs trials outside containers; give one the config that says `executor = "local"`'
_NO_SLURM = 'submits to Slurm; start one on a login node, with the config that says `executor = "slurm"`'
_NO_ENGINE = "can reach its Docker engine; start Docker, or give the worker access to it"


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
    runs_slurm: bool = False
    waiting: str | None = None
    """What its trial is waiting for, as the words after "Waiting"."""

    def lacks(self, need: Need) -> str | None:
        """What keeps it from a trial, as the words after "No worker"."""
        if len(suitable(self.gpus, need.gpu_model)) < need.own_gpus:
            return f"has {describe_need(need.gpus, need.gpu_model)}; start `xla-bisect worker` on a machine that does"
        unable = {
            "local": not self.runs_locally and _ONLY_CONTAINERS,
            "docker": self.engine_down and _NO_ENGINE,
            "slurm": not self.runs_slurm and _NO_SLURM,
        }
        if reason := unable.get(need.executor):
            return reason
        if self.disk_full:
            return "has free disk space; make room, or lower `worker.cache_gb`"
        return "takes new trials; start `xla-bisect worker`" if self.draining else None


@dataclass
class Warm:
    """A Bazel server that a trial has left for the next."""

    key: str | None
    end: Callable[[], None]
    holder: object = None
    has_gpus: bool = False
    since: float = field(default_factory=time.monotonic)


@dataclass
class Slot:
    folder: Path
    state: Path
    settings: Worker
    status: SlotStatus
    workspace: Workspace | None = None
    needs_sweep: bool = True
    """A container or a job may be left, as when the engine or Slurm was out of reach."""
    _updating: threading.Lock = field(default_factory=threading.Lock)
    repos: Sequence[Repo] = ()
    """The worker's own config, which limits what a trial may ask for."""
    warm: Warm | None = None

    def cool(self) -> None:
        warm, self.warm = self.warm, None
        if warm:
            warm.end()

    def update(self, **changes: Any) -> None:
        with self._updating:
            self.status = self.status.but(**changes)

    @contextmanager
    def waiting(self, what: str | None) -> Iterator[None]:
        self.update(waiting=what)
        try:
            yield
        finally:
            self.update(waiting=None)

    def sweep_if_needed(self) -> None:
        """For an idle slot. A bisection sends its next trial within moments, so a server that waits longer can go."""
        if self.warm and time.monotonic() < self.warm.since + _WARM_SECONDS:
            return
        self.cool()
        self.needs_sweep = self.needs_sweep and not sweep(self.folder)


@contextmanager
def open_slot(state: Path, settings: Worker, gpus: list[Gpu], repos: Sequence[Repo] = ()) -> Iterator[Slot]:
    """The first slot of the state folder that no process holds."""
    guard_secrets(name for repo in repos for name in repo.secrets)
    state.mkdir(parents=True, exist_ok=True, mode=0o700)
    with ExitStack() as held:
        with choosing_slots(state):
            folder = next(each for each in _places(state) if held.enter_context(locked(each / "lock", wait=False)))
        # The guard looks for modules in our order, where the user's PYTHONPATH comes last.
        variables = without_secrets() | {"PYTHONPATH": os.pathsep.join(sys.path)}
        guard = Guard([sys.executable, "-P", "-m", "workers.leftovers", str(folder)], variables)
        held.callback(guard.dismiss)
        status = SlotStatus(name=f"slot-{folder.name}", gpus=tuple(gpus), runs_slurm=bool(shutil.which("srun")))
        slot = Slot(folder, state, settings, status, repos=repos)
        slot.sweep_if_needed()
        held.callback(slot.sweep_if_needed)
        held.callback(slot.cool)
        yield slot


def _places(state: Path) -> Iterator[Path]:
    """The slots that there are, and those that could be made. A folder of the user's is passed over."""
    made = state_folder.slots(state)
    for number in itertools.count(1):
        folder = state / "slots" / str(number)
        if folder in made or not os.path.lexists(folder):
            yield folder


def free_slots(state: Path) -> Iterator[Path]:
    """The slots that no process holds, each held for the caller until it asks for the next."""
    for folder in state_folder.slots(state):
        with held_if_free(folder) as taken:
            if taken:
                yield folder
