"""Find this machine's GPUs, and lend each to one trial at a time."""

import os
import re
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from xml.etree import ElementTree

from config.errors import UnfitError
from config.model import Value
from workers.system.locks import locked


class Gpu(Value):
    uuid: str
    model: str
    minor: int
    """The N of /dev/nvidiaN."""


def find_gpus() -> list[Gpu]:
    """All that the driver reports, or those of them in CUDA_VISIBLE_DEVICES."""
    gpus = _from_nvidia_smi() or _from_driver()
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is None:
        return gpus
    names = {name.strip() for name in visible.split(",")}
    return [gpu for index, gpu in enumerate(gpus) if names & {str(index), gpu.uuid}]


def _from_nvidia_smi() -> list[Gpu]:
    try:
        report = subprocess.run(["nvidia-smi", "-q", "-x"], capture_output=True, check=True, timeout=60).stdout
        nodes = ElementTree.fromstring(report).findall("gpu")
    except (OSError, subprocess.SubprocessError, ElementTree.ParseError):
        return []
    minors = [node.findtext("minor_number", "") for node in nodes]
    return [
        Gpu(
            uuid=node.findtext("uuid", ""),
            model=node.findtext("product_name", ""),
            minor=int(minor) if minor.isdigit() else index,
        )
        for index, (node, minor) in enumerate(zip(nodes, minors, strict=True))
    ]


def _from_driver() -> list[Gpu]:
    """A worker in a container has no nvidia-smi, but sees the host's driver."""
    texts = (path.read_text() for path in sorted(Path("/proc/driver/nvidia/gpus").glob("*/information")))
    cards = (dict(re.findall(r"^(.+?):\s+(.+)$", text, re.MULTILINE)) for text in texts)
    return [
        Gpu(uuid=card["GPU UUID"], model=card["Model"], minor=int(card["Device Minor"]))
        for card in cards
        if {"GPU UUID", "Model", "Device Minor"} <= card.keys()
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
            taken: list[Gpu] = []
            for gpu in gpus:
                if len(taken) < count and _lock(gpu, state, held):
                    taken.append(gpu)
            if len(taken) == count or cancelled.is_set():
                yield taken
                return
        # Holding none while waiting keeps two trials from each holding half.
        cancelled.wait(0.2)


def _lock(gpu: Gpu, state: Path, held: ExitStack) -> bool:
    # Workers in containers share only the state folder; separate installs share only the temporary one.
    places = (Path(tempfile.gettempdir(), f"xla-bisect-{gpu.uuid}.lock"), state / "gpus" / f"{gpu.uuid}.lock")
    return all(held.enter_context(locked(place, wait=False)) for place in places)
