"""Run a step on this machine, as this user."""

import subprocess
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from workers.config.errors import UnfitError
from workers.config.settings import Worker
from workers.config.variables import without_secrets
from workers.executors.mounts import refuse_mounts
from workers.executors.step import KILLED, Backend, Exit, Opened, Step
from workers.host.gpus import Gpu
from workers.host.share import share_of
from workers.host.slot import Slot
from workers.host.workspace import Workspace
from workers.leftovers import SLOT_VARIABLE, end_processes, tag_process
from workers.system.processes import GuardedProcess
from workers.trial import TrialSpec

_SIGNAL_BASE = 128


class LocalBackend(Backend):
    @contextmanager
    def open(self, spec: TrialSpec, slot: Slot, cancelled: threading.Event) -> Iterator[Opened]:
        if not slot.status.runs_locally:
            raise UnfitError('This worker runs trials only in containers; set `executor = "local"` in its config.')
        refuse_mounts(spec)
        try:
            yield Opened(partial(LocalExecutor, slot.folder, hides_gpus=bool(spec.recipe.gpus), settings=slot.settings))
        finally:
            end_processes(slot.folder)

    def check(self) -> str:
        return "this machine"


class LocalExecutor:
    def __init__(
        self,
        slot: Path,
        workspace: Workspace,
        gpus: Sequence[Gpu],
        *,
        hides_gpus: bool = False,
        settings: Worker | None = None,
    ) -> None:
        """With `hides_gpus`, a step that is lent none sees none, and cannot disturb another trial's test."""
        self._folder, self._tag = workspace.working_folder, partial(tag_process, slot)
        self._share = partial(share_of, workspace.state, settings or Worker())
        self._env = without_secrets() | {SLOT_VARIABLE: str(slot), "PWD": str(self._folder)}
        if gpus or hides_gpus:
            self._env["CUDA_VISIBLE_DEVICES"] = ",".join(gpu.uuid for gpu in gpus)

    def run(self, step: Step) -> Exit:
        env = self._env | self._share().variables | {name: str(value) for name, value in step.variables.items()}
        with step.log.open("wb") as log:
            process = GuardedProcess(
                ["sh", "-c", step.command],
                before_start=self._tag,
                cwd=self._folder,
                env=env,
                stdout=log,
                stderr=subprocess.STDOUT,
            )
        exited = threading.Event()

        def wait() -> None:
            process.wait()
            exited.set()

        threading.Thread(target=wait, daemon=True).start()
        try:
            interruption = step.supervise(exited.wait)
        finally:
            process.end()
        if interruption:
            return Exit(KILLED, interruption)
        return Exit(process.returncode if process.returncode >= 0 else _SIGNAL_BASE - process.returncode)
