"""Run a step in a Docker container, which is removed afterwards unless it keeps a Bazel server warm."""

import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import docker
import docker.errors
from docker.models.containers import Container
from docker.types import LogConfig

from workers.config.errors import UnavailableError, UnfitError, UserError
from workers.config.settings import Worker
from workers.executors.gpu_modes import DRIVER_FOLDER, Attachment, attach, modes_to_try
from workers.executors.mounts import bind, host_binds, inside, variables_inside, workspace_binds, workspace_mounts
from workers.executors.output import copying
from workers.executors.resident import Resident, shape_of
from workers.executors.step import KILLED, WARM_VARIABLE, Backend, Exit, NoSuchArtifact, Opened, Step
from workers.host.gpus import Gpu
from workers.host.share import share_of
from workers.host.slot import Slot, Warm
from workers.host.workspace import Workspace, container_user
from workers.identity import warm_key
from workers.leftovers import SLOT_LABEL, slot_identity
from workers.system.docker_engine import (
    FAULTS,
    HostPaths,
    NoSuchImage,
    can_be_pulled,
    engine,
    find_image,
    pull,
    remove_containers,
    source_of,
)
from workers.trial import TrialSpec

_GPU_LABEL = "xla-bisect.gpu."
_NO_GPU_SUPPORT = re.compile("could not select device driver|GPU vendor|CDI|nvidia", re.I)
_TOOLKIT_REFUSES = re.compile(r"nvidia-container-cli: .*")
_MISSING_TAG = re.compile("manifest unknown|not found")
_MISSING_SOURCE = re.compile("bind source path does not exist: (.*)")
_CPU_PERIOD_MICROSECONDS = 100_000
_EXIT_SECONDS = 8
_CLOCK_DRIFT = 1.001


class DockerBackend(Backend):
    uses_image = True

    @contextmanager
    def open(self, spec: TrialSpec, slot: Slot, cancelled: threading.Event) -> Iterator[Opened]:
        slot.needs_sweep = True
        with engine() as client:
            if not slot.warm:
                # Before the checkout, which such a container could still write to.
                evict_earlier_holders(client, slot.folder, ())
            name = spec.image_source or spec.recipe.image or ""
            try:
                if can_be_pulled(client, name, spec.image_digest):
                    with slot.waiting(f"for the image {spec.recipe.image}"):
                        pull(client, name, cancelled)
            except NoSuchImage as absence:
                if spec.prebuilt and spec.prebuilt.kind == "image" and _MISSING_TAG.search(str(absence)):
                    raise NoSuchArtifact(f"There is no image {spec.recipe.image}") from None
                raise
            image = find_image(client, name, spec.image_digest)

            def executor_in(workspace: Workspace, gpus: Sequence[Gpu]) -> ContainerExecutor:
                if gpus:
                    slot.cool()
                    evict_earlier_holders(client, slot.folder, gpus)
                executor = ContainerExecutor(client, image, spec, slot.folder, workspace, gpus, slot.settings)
                executor.warm_in = slot if warm_key(spec) else None
                return executor

            yield Opened(executor_in, image, source_of(client, image, name), repeatable=not spec.recipe.mounts)

    def fetch(self, image: str | None, say: Callable[[str], None]) -> None:
        with engine() as client:
            if can_be_pulled(client, name := image or ""):
                say(f"Pulling the image {name}.")
                pull(client, name, threading.Event())
            find_image(client, name)

    def check(self) -> str:
        with engine() as client:
            return f"engine {client.version()['Version']}"


def evict_earlier_holders(client: docker.DockerClient, slot: Path, gpus: Sequence[Gpu]) -> None:
    """The slot and the GPUs are ours now, so a container that still claims one is a lost trial's."""
    for name, value in _claims(slot, gpus).items():
        remove_containers(client, f"{name}={value}")


def _claims(slot: Path, gpus: Sequence[Gpu]) -> dict[str, str]:
    return {SLOT_LABEL: slot_identity(slot)} | {_GPU_LABEL + gpu.uuid: "held" for gpu in gpus}


def _seconds_run(state: dict[str, Any]) -> float:
    return (datetime.fromisoformat(state["FinishedAt"]) - datetime.fromisoformat(state["StartedAt"])).total_seconds()


class ContainerExecutor:
    def __init__(
        self,
        client: docker.DockerClient,
        image: str,
        spec: TrialSpec,
        slot: Path,
        workspace: Workspace,
        gpus: Sequence[Gpu],
        settings: Worker,
    ) -> None:
        self.warm_in: Slot | None = None
        """The slot that keeps its container between steps, if one may."""
        self._spec = spec
        self._client = client
        self._image = image
        self._workspace = workspace
        self._gpus = gpus
        self._settings = settings
        self._modes = modes_to_try(settings)
        self._network = spec.recipe.network
        self._host = HostPaths(client)
        self._mounts = [bind(str(at), to, writable=writable) for at, to, writable in host_binds(spec.recipe.mounts)]
        self._labels = _claims(slot, gpus) | {"xla-bisect.trial": spec.id}

    def run(self, step: Step) -> Exit:
        while True:
            attachment = attach(self._modes[0], self._gpus, self._settings) if self._gpus else Attachment()
            try:
                return self._run_attached(step, attachment)
            except docker.errors.APIError as error:
                missing = _MISSING_SOURCE.search(str(error.explanation))
                if missing and any(mount["Source"] == missing[1] for mount in self._mounts):
                    raise UnfitError(f"This machine has no {missing[1]}; create it, or correct `mounts`.") from None
                if not (self._gpus and _NO_GPU_SUPPORT.search(str(error.explanation))):
                    raise
                # The toolkit is there and has its own reason, such as a driver that is too old for the image.
                if refusal := _TOOLKIT_REFUSES.search(str(error.explanation)):
                    raise UnfitError(
                        f"The NVIDIA Container Toolkit refuses the GPU ({refusal[0]}); "
                        "update the driver, or use an image that suits it."
                    ) from None
                if len(self._modes) == 1:
                    raise UserError(
                        f"Docker cannot attach a GPU ({error.explanation}); "
                        "install the NVIDIA Container Toolkit, or choose another `worker.gpu_mode`."
                    ) from None
                del self._modes[0]

    def _run_attached(self, step: Step, attachment: Attachment) -> Exit:
        options = self._options(step, attachment)
        if self.warm_in:
            return self._run_warm(self.warm_in, step, options)
        container = self._client.containers.create(self._image, **options)
        try:
            return self._watch(container, step)
        finally:
            with suppress(*FAULTS):
                container.remove(force=True, v=True)

    def _run_warm(self, slot: Slot, step: Step, options: dict[str, Any]) -> Exit:
        inodes = [bind.source.stat().st_ino for bind in workspace_binds(self._workspace)]
        shape, resident = shape_of(self._image, options, inodes), slot.warm and slot.warm.holder
        if not (isinstance(resident, Resident) and resident.shape == shape and resident.is_running(self._client)):
            slot.cool()
            resident = Resident.start(self._client, self._image, options, shape)
        options["environment"][WARM_VARIABLE] = "kept" if slot.warm else "new"
        slot.warm = Warm(warm_key(self._spec), resident.remove, resident, has_gpus=bool(self._gpus))
        ended = resident.run(self._client, options, step)
        if ended.interruption:
            slot.cool()
        return ended

    def _watch(self, container: Container, step: Step) -> Exit:
        # Attached before the start, with no log driver: nothing is lost, and nothing piles up in the engine.
        output = container.attach(stream=True)
        with copying(output, step.log) as ended:
            started = time.monotonic()
            container.start()
            interruption = step.supervise(ended.wait)
        if interruption:
            return Exit(KILLED, interruption)
        seconds_heard = time.monotonic() - started
        code = int(container.wait(timeout=_EXIT_SECONDS)["StatusCode"])
        container.reload()
        state = container.attrs["State"]
        if state.get("Error") or code < 0:
            raise UnavailableError(f"The container was lost ({state.get('Error')}); see the Docker engine's log.")
        if _seconds_run(state) > seconds_heard * _CLOCK_DRIFT:
            raise UnavailableError("The end of a container's output was lost; see the Docker engine's log.")
        return Exit(code, "out of memory" if code and state["OOMKilled"] else None)

    def _options(self, step: Step, attachment: Attachment) -> dict[str, Any]:
        share = share_of(self._workspace.state, self._settings)
        memory_bytes = share.memory_bytes
        driver = [bind(str(source), target) for target, source in attachment.read_only.items()]
        return attachment.options | {
            "entrypoint": ["sh", "-c", step.command],
            "command": [],
            "working_dir": inside(self._workspace, self._workspace.working_folder),
            "environment": share.variables | self._environment(step, with_driver=bool(driver)),
            "mounts": workspace_mounts(self._workspace, self._host) + driver + self._mounts,
            "labels": self._labels,
            **self._as_the_workers_user(),
            "cap_drop": ["ALL"],
            "security_opt": ["no-new-privileges"],
            "mem_limit": memory_bytes,
            "memswap_limit": memory_bytes,
            # An engine that cannot limit CPUs, as a rootless one often cannot, ignores a quota. It refuses `nano_cpus`.
            "cpu_period": _CPU_PERIOD_MICROSECONDS,
            "cpu_quota": round(share.cpus * _CPU_PERIOD_MICROSECONDS),
            "pids_limit": self._settings.processes,
            "shm_size": memory_bytes // 2,
            "network_mode": None if self._network else "none",
            "init": True,
            "log_config": LogConfig(type="none"),
            "healthcheck": {"test": ["NONE"]},
            "use_config_proxy": False,
        }

    def _as_the_workers_user(self) -> dict[str, str]:
        """The options under which what a build writes belongs to the user who owns its folders."""
        features = " ".join(self._client.info().get("SecurityOptions") or ())
        if "name=rootless" in features:
            # Such an engine maps a container's root to the user who runs it, and every other user to a stranger.
            return {"user": "0:0"}
        return {"user": "{}:{}".format(*container_user())} | (
            {"userns_mode": "host"} if "name=userns" in features else {}
        )

    def _environment(self, step: Step, *, with_driver: bool) -> dict[str, str]:
        env = variables_inside(self._workspace, step.variables)
        if with_driver:
            defaults = self._client.images.get(self._image).attrs["Config"].get("Env") or []
            paths = (dict(entry.split("=", 1) for entry in defaults) | env).get("LD_LIBRARY_PATH")
            env["LD_LIBRARY_PATH"] = ":".join(filter(None, (DRIVER_FOLDER, paths)))
        # CUDA images ask for all GPUs, and get them where the NVIDIA runtime is the default.
        return env | {"NVIDIA_VISIBLE_DEVICES": ",".join(gpu.uuid for gpu in self._gpus) or "void"}
