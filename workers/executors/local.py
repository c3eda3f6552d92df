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
from workers.executors.step import KILLED, SERVER_PID_FILE, WARM_VARIABLE, Backend, Exit, Opened, Step
from workers.host.gpus import Gpu
from workers.host.share import share_of
from workers.host.slot import Slot, Warm
from workers.host.workspace import Workspace
from workers.identity import warm_key
from workers.leftovers import SLOT_VARIABLE, end_processes, tag_process
from workers.system.folders import read_untrusted_tail
from workers.system.processes import GuardedProcess
from workers.trial import TrialSpec

_SIGNAL_BASE = 128


class LocalBackend(Backend):
    @contextmanager
    def open(self, spec: TrialSpec, slot: Slot, cancelled: threading.Event) -> Iterator[Opened]:
        if not slot.status.runs_locally:
            raise UnfitError('This worker runs trials only in containers; set `executor = "local"` in its config.')
        refuse_mounts(spec)

        def executor_in(workspace: Workspace, gpus: Sequence[Gpu]) -> LocalExecutor:
            executor = LocalExecutor(
                slot.folder, workspace, gpus, hides_gpus=bool(spec.recipe.gpus), settings=slot.settings
            )
            executor.warm_in = (slot, key) if (key := warm_key(spec)) else None
            return executor

        try:
            yield Opened(executor_in)
        finally:
            end_processes(slot.folder, spared=_warm_server(slot))

    def check(self) -> str:
        return "this machine"


def _warm_server(slot: Slot) -> list[int]:
    """The process that may stay for the next trial, if there is one."""
    noted = read_untrusted_tail(slot.workspace.out, SERVER_PID_FILE, 20) if slot.warm and slot.workspace else ""
    return [int(noted)] if noted.strip().isdecimal() else []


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
        self.warm_in: tuple[Slot, str] | None = None
        """The slot that keeps a Bazel server between steps, if one may, and the key that it gets."""
        self._folder, self._tag = workspace.working_folder, partial(tag_process, slot)
        self._share = partial(share_of, workspace.state, settings or Worker())
        self._env = without_secrets() | {SLOT_VARIABLE: str(slot), "PWD": str(self._folder)}
        if gpus or hides_gpus:
            self._env["CUDA_VISIBLE_DEVICES"] = ",".join(gpu.uuid for gpu in gpus)

    def run(self, step: Step) -> Exit:
        env = self._env | self._share().variables | {name: str(value) for name, value in step.variables.items()}
        env[WARM_VARIABLE] = ""
        if self.warm_in:
            slot, key = self.warm_in
            env[WARM_VARIABLE] = "kept" if slot.warm else "new"
            slot.warm = Warm(key, partial(end_processes, slot.folder))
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
            if self.warm_in:
                # The server may still be at work.
                self.warm_in[0].cool()
            return Exit(KILLED, interruption)
        return Exit(process.returncode if process.returncode >= 0 else _SIGNAL_BASE - process.returncode)
