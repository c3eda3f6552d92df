"""End the processes and containers that a slot's trials left behind.

Run as a program, it does so for a slot whose worker has died.
"""

import resource
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

import psutil

from config.errors import UnavailableError
from config.model import digest
from workers.system.folders import write_atomically
from workers.system.locks import locked

SLOTS_LOCK = "slots.lock"
SLOT_VARIABLE = "XLA_BISECT_SLOT"
SLOT_LABEL = "xla-bisect.slot"


def slot_identity(slot: Path) -> str:
    """Unique across installs that share an engine. A slot without one has never started a container."""
    path = slot / "identity"
    if not path.exists():
        write_atomically(path, uuid.uuid4().hex.encode())
    return path.read_text()


def tag_process(slot: Path, pid: int) -> None:
    """Linux no longer enforces the limit on file locks, but every descendant inherits it, even through `env -i`."""
    with suppress(OSError, ValueError):
        resource.prlimit(pid, psutil.RLIMIT_LOCKS, (_tag(slot), resource.getrlimit(psutil.RLIMIT_LOCKS)[1]))


def _tag(slot: Path) -> int:
    return int(digest(str(slot))[:15], 16)


def end_processes(slot: Path) -> None:
    """Found by what they inherit, since a daemon leaves its process group."""
    killed: set[int] = set()
    # One may fork while the others are being looked at.
    while found := [process for process in _marked(slot) if process.pid not in killed]:
        for process in found:
            killed.add(process.pid)
            with suppress(psutil.Error):
                process.kill()


def _marked(slot: Path) -> Iterator[psutil.Process]:
    tag = _tag(slot)
    for pid in psutil.pids():
        with suppress(psutil.Error):
            if _file_lock_limit(pid) == tag or psutil.Process(pid).environ().get(SLOT_VARIABLE) == str(slot):
                yield psutil.Process(pid)


def _file_lock_limit(pid: int) -> int | None:
    with suppress(OSError):
        return resource.prlimit(pid, psutil.RLIMIT_LOCKS)[0]
    return None


def sweep(slot: Path) -> bool:
    """For the holder of the slot's lock. False if the engine could not be asked."""
    end_processes(slot)
    if not (slot / "identity").exists():
        return True
    from workers.system.docker_engine import engine, remove_containers

    try:
        with engine() as client:
            remove_containers(client, f"{SLOT_LABEL}={slot_identity(slot)}")
    except UnavailableError:
        return False
    return True


def choosing_slots(state: Path) -> AbstractContextManager[bool]:
    """Held to try a slot's lock, so that a slot which is only being swept never passes for one in use."""
    return locked(state / SLOTS_LOCK)


@contextmanager
def held_if_free(slot: Path) -> Iterator[bool]:
    with choosing_slots(slot.parent.parent), locked(slot / "lock", wait=False) as taken:
        yield taken


def _sweep_if_free(slot: Path) -> bool:
    with held_if_free(slot) as taken:
        return taken and sweep(slot)


def _sweep_after_death(slot: Path) -> None:
    # The dead worker's lock can outlast its pipe by a moment. A new holder sweeps for itself.
    for _ in range(10):
        if not slot.exists() or _sweep_if_free(slot):
            return
        time.sleep(0.1)


if __name__ == "__main__":
    _sweep_after_death(Path(sys.argv[1]))
