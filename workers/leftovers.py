"""End the processes, containers and jobs that a slot's trials left behind.

Run as a program, it does so for a slot whose worker has died.
"""

import os
import resource
import sys
import time
import uuid
from collections.abc import Container, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

import psutil

from workers.config.errors import UnavailableError
from workers.config.model import digest
from workers.system.folders import write_atomically
from workers.system.locks import locked
from workers.system.slurm import cancel_job

SLOTS_LOCK = "slots.lock"
STEP_LOG = "step.log"
SLOT_VARIABLE = "XLA_BISECT_SLOT"
SLOT_LABEL = "xla-bisect.slot"


def slot_identity(slot: Path) -> str:
    """The random name that labels a slot's containers, made at first use. Paths could clash on a shared engine."""
    path = slot / "identity"
    if not path.exists():
        write_atomically(path, uuid.uuid4().hex.encode())
    return path.read_text()


def tag_process(slot: Path, pid: int) -> None:
    """Mark a process and all its descendants as the slot's.

    The mark is a value of the limit on file locks. Linux no longer enforces that limit, but children inherit it, even
    through `env -i`.
    """
    with suppress(OSError, ValueError):
        resource.prlimit(pid, psutil.RLIMIT_LOCKS, (_tag(slot), resource.getrlimit(psutil.RLIMIT_LOCKS)[1]))


def _tag(slot: Path) -> int:
    return int(digest(str(slot))[:15], 16)


def end_processes(slot: Path, spared: Container[int] = ()) -> None:
    """Kill every process that carries the slot's mark. Process groups would miss a daemon, which leaves its own."""
    killed: set[int] = set()
    # Look again until none is found, since one may fork while the others are being killed.
    while found := [process for process in _marked(slot) if process.pid not in killed and process.pid not in spared]:
        for process in found:
            killed.add(process.pid)
            with suppress(psutil.Error):
                process.kill()


def _marked(slot: Path) -> Iterator[psutil.Process]:
    tag, variable = _tag(slot), os.fsencode(f"{SLOT_VARIABLE}={slot}")
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            if _file_lock_limit(pid) == tag or variable in Path(f"/proc/{pid}/environ").read_bytes().split(b"\0"):
                yield psutil.Process(pid)


def _file_lock_limit(pid: int) -> int | None:
    with suppress(OSError):
        return resource.prlimit(pid, psutil.RLIMIT_LOCKS)[0]
    return None


def sweep(slot: Path) -> bool:
    """End all that the slot's trials left; the caller holds its lock. False if Docker or Slurm could not be asked."""
    end_processes(slot)
    # A step that was cut short leaves its raw output, which may hold a secret.
    with suppress(OSError):
        (slot / STEP_LOG).unlink()
    return all([cancel_job(slot), _remove_containers(slot)])


def _remove_containers(slot: Path) -> bool:
    if not (slot / "identity").exists():
        return True
    from workers.system.docker_engine import engine, remove_containers

    with suppress(UnavailableError), engine() as client:
        remove_containers(client, f"{SLOT_LABEL}={slot_identity(slot)}")
        return True
    return False


def choosing_slots(state: Path) -> AbstractContextManager[bool]:
    """The lock to hold while trying a slot's own. Without it, a slot that is only being swept would seem in use."""
    return locked(state / SLOTS_LOCK)


@contextmanager
def held_if_free(slot: Path) -> Iterator[bool]:
    """Hold a slot's lock if no worker has it. Yields whether that is so."""
    with choosing_slots(slot.parent.parent), locked(slot / "lock", wait=False) as taken:
        yield taken


def _sweep_if_free(slot: Path) -> bool:
    with held_if_free(slot) as taken:
        return taken and sweep(slot)


def _sweep_after_death(slot: Path) -> None:
    # Try for a second, as the dead worker's lock may not be free yet. A new worker that takes it sweeps by itself.
    for _ in range(10):
        if not slot.exists() or _sweep_if_free(slot):
            return
        time.sleep(0.1)


if __name__ == "__main__":
    _sweep_after_death(Path(sys.argv[1]))
