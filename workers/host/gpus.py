"""Find this machine's GPUs, and lend each to one trial at a time."""

import os
import re
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from xml.etree import ElementTree

from workers.config.errors import UnfitError
from workers.config.model import Value
from workers.system.locks import locked

MIG_PREFIX = "MIG-"
_MIG_DEVICE = re.compile(r"MIG (\S+) +Device +\d+: \(UUID: (MIG-[^)]+)\)")
_DRIVERS_GPUS = Path("/proc/driver/nvidia/gpus")


class Gpu(Value):
    uuid: str
    model: str
    minor: int
    """The N of /dev/nvidiaN."""


def find_gpus() -> list[Gpu]:
    """All that the driver reports, or those of them in CUDA_VISIBLE_DEVICES. A GPU under MIG counts as its slices."""
    gpus = _from_nvidia_smi() or _from_driver()
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is None:
        return gpus
    # CUDA takes an index, or any leading part of a UUID.
    names = [name.strip() for name in visible.split(",")]
    starts = tuple(name for name in names if name.startswith(("GPU-", MIG_PREFIX)))
    return [gpu for index, gpu in enumerate(gpus) if str(index) in names or gpu.uuid.startswith(starts)]


def _from_nvidia_smi() -> list[Gpu]:
    try:
        nodes = ElementTree.fromstring(_nvidia_smi("-q", "-x")).findall("gpu")
        listing = _nvidia_smi("-L") if any(map(_is_divided, nodes)) else ""
    except (OSError, subprocess.SubprocessError, ElementTree.ParseError):
        return []
    gpus = []
    for index, node in enumerate(nodes):
        minor = node.findtext("minor_number", "")
        gpu = Gpu(
            uuid=node.findtext("uuid", ""),
            model=node.findtext("product_name", ""),
            minor=int(minor) if minor.isdigit() else index,
        )
        gpus += _slices(gpu, listing) if _is_divided(node) else [gpu]
    return gpus


def _nvidia_smi(*options: str) -> str:
    return subprocess.run(["nvidia-smi", *options], capture_output=True, check=True, timeout=60, text=True).stdout


def _is_divided(node: ElementTree.Element) -> bool:
    return node.findtext("mig_mode/current_mig") == "Enabled"


def _slices(gpu: Gpu, listing: str) -> list[Gpu]:
    """The MIG devices that `nvidia-smi -L` lists below a GPU. Its XML report lacks their UUIDs."""
    below = listing.partition(gpu.uuid)[2].partition("\nGPU ")[0]
    return [gpu.but(uuid=uuid, model=f"{gpu.model} MIG {profile}") for profile, uuid in _MIG_DEVICE.findall(below)]


def _from_driver() -> list[Gpu]:
    """A worker in a container has no nvidia-smi, but sees the host's driver.

    Where the driver gives no UUID, the index serves: Docker and CUDA take that too.
    """
    texts = (path.read_text() for path in sorted(_DRIVERS_GPUS.glob("*/information")))
    cards = (dict(re.findall(r"^(.+?):[ \t]+(.+)$", text, re.MULTILINE)) for text in texts)
    return [
        Gpu(uuid=card.get("GPU UUID", str(index)), model=card["Model"], minor=int(card["Device Minor"]))
        for index, card in enumerate(cards)
        if {"Model", "Device Minor"} <= card.keys()
    ]


def suitable(gpus: Sequence[Gpu], model: str | None) -> list[Gpu]:
    """`model` may be part of a name, such as H100."""
    return [gpu for gpu in gpus if model is None or re.search(rf"\b{re.escape(model)}(?!\w)", gpu.model, re.I)]


def describe_need(count: int, model: str | None) -> str:
    return " ".join(filter(None, [str(count), model, "GPU" if count == 1 else "GPUs"]))


def require_gpus(gpus: Sequence[Gpu], count: int, model: str | None) -> list[Gpu]:
    matching = suitable(gpus, model)
    if len(matching) < count:
        raise UnfitError(
            f"The trials need {describe_need(count, model)} and this machine has {len(matching)}; "
            "lower `gpus`, or use a machine that has them."
        )
    return matching


@contextmanager
def borrow(gpus: Sequence[Gpu], count: int, state: Path, cancelled: threading.Event) -> Iterator[list[Gpu]]:
    """Wait for `count` free GPUs. Yields fewer only when cancelled."""
    while True:
        with ExitStack() as held:
            taken = list(islice((gpu for gpu in gpus if _lock(gpu, state, held)), count))
            if len(taken) == count or cancelled.is_set():
                yield taken
                return
        # Holding none while waiting keeps two trials from each holding half.
        cancelled.wait(0.05)


def _lock(gpu: Gpu, state: Path, held: ExitStack) -> bool:
    # Workers in containers share only the state folder; separate installs share only the temporary one.
    places = (Path(tempfile.gettempdir(), f"xla-bisect-{gpu.uuid}.lock"), state / "gpus" / f"{gpu.uuid}.lock")
    return all(held.enter_context(locked(place, wait=False)) for place in places)
