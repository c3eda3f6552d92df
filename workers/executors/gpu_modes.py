"""The three ways to attach GPUs to a container."""

import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from docker.types import DeviceRequest

from workers.config.errors import UserError
from workers.config.settings import GpuMode, Worker
from workers.host.gpus import MIG_PREFIX, Gpu

DRIVER_FOLDER = "/usr/local/nvidia/lib64"
_CONTROL_NODES = ("/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia-uvm-tools")
_DRIVER_LIBRARIES = ("libcuda.so*", "libnvidia-*.so*")


@dataclass(frozen=True)
class Attachment:
    options: dict[str, Any] = field(default_factory=dict)
    read_only: dict[str, Path] = field(default_factory=dict)
    """Host files by their path in the container."""


def modes_to_try(settings: Worker) -> list[GpuMode]:
    """Only starting a container shows what an engine supports. An old one takes any unknown request as an error."""
    return ["runtime", "cdi", "devices"] if settings.gpu_mode == "auto" else [settings.gpu_mode]


def attach(mode: GpuMode, gpus: Sequence[Gpu], settings: Worker) -> Attachment:
    # By id, never by count: a count always means the first GPUs, whoever else has them.
    if mode == "runtime":
        request = DeviceRequest(device_ids=[gpu.uuid for gpu in gpus], capabilities=[["gpu"]])
        return Attachment({"device_requests": [request]})
    if mode == "cdi":
        request = DeviceRequest(driver="cdi", device_ids=[f"nvidia.com/gpu={gpu.uuid}" for gpu in gpus])
        return Attachment({"device_requests": [request]})
    if any(gpu.uuid.startswith(MIG_PREFIX) for gpu in gpus):
        raise UserError("A MIG device cannot be attached by its device node; install the NVIDIA Container Toolkit.")
    nodes = [f"/dev/nvidia{gpu.minor}" for gpu in gpus] + [node for node in _CONTROL_NODES if Path(node).exists()]
    return Attachment({"devices": [f"{node}:{node}:rw" for node in nodes]}, _driver_files(settings))


def _driver_files(settings: Worker) -> dict[str, Path]:
    folder = Path(settings.driver_dir) if settings.driver_dir else _driver_folder()
    if not (folder / "libc.so.6").exists():
        return {DRIVER_FOLDER: folder}
    # The system's whole library folder would shadow the image's own C library.
    libraries = (path for pattern in _DRIVER_LIBRARIES for path in folder.glob(pattern) if path.is_file())
    return {f"{DRIVER_FOLDER}/{path.name}": path.resolve() for path in libraries}


def _driver_folder() -> Path:
    if Path(DRIVER_FOLDER, "libcuda.so.1").exists():
        return Path(DRIVER_FOLDER)
    listing = subprocess.run(["/sbin/ldconfig", "-p"], capture_output=True, text=True, check=False).stdout
    for line in listing.splitlines():
        if line.strip().startswith("libcuda.so.1 "):
            return Path(line.rpartition(" => ")[2]).parent
    raise UserError(
        "Docker cannot attach a GPU and libcuda.so.1 was not found; "
        "install the NVIDIA Container Toolkit, or set `worker.driver_dir`."
    )
