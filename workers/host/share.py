"""A slot's share of its machine's memory and CPUs."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from workers.config.settings import Worker
from workers.host.slot import free_slots

# The rest is for the system and the workers themselves.
_MEMORY_FOR_TRIALS = 0.9
_OWN_GROUPS = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")


@dataclass(frozen=True)
class Share:
    cpus: float
    memory_bytes: int

    @property
    def variables(self) -> dict[str, str]:
        """Whole numbers, as `make -j` and the like want them."""
        return {"XLA_BISECT_CPUS": str(int(self.cpus)), "XLA_BISECT_MEMORY_MB": str(self.memory_bytes >> 20)}


def share_of(state: Path, settings: Worker) -> Share:
    """What the config gives each trial, or else an even part for each slot that is held now on the state folder."""
    held = max(1, len(list(state.glob("slots/*"))) - len(list(free_slots(state))))
    cpus, memory_gb = settings.cpus, settings.memory_gb
    return Share(
        cpus=max(1, cpus or usable_cpus() / held),
        memory_bytes=int(memory_gb * 2**30 if memory_gb else usable_memory() * _MEMORY_FOR_TRIALS / held),
    )


def usable_cpus() -> float:
    """The CPUs that this process may run on, or fewer under a cgroup's quota."""
    quotas = [*_limits("", "cpu.max"), *_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return min([len(os.sched_getaffinity(0)), *(quota / period for quota, period in quotas)])


def usable_memory() -> int:
    """The machine's bytes of memory, or fewer under a cgroup's limit."""
    limits = [*_limits("", "memory.max"), *_limits("memory", "memory.limit_in_bytes")]
    return min([int(psutil.virtual_memory().total), *(limit for (limit,) in limits)])


def _limits(controller: str, *files: str) -> Iterator[list[int]]:
    """The numbers in these files, for each cgroup around this process with a limit. Version 2 names no controller."""
    for group in _enclosing_groups(controller):
        with suppress(OSError):
            words = [word for file in files for word in (group / file).read_text().split()]
            # No limit is written as "max" or as -1.
            if words and all(word.isdigit() for word in words):
                yield [int(word) for word in words]


def _enclosing_groups(controller: str) -> Iterator[Path]:
    with suppress(OSError):
        for line in _OWN_GROUPS.read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if controller in controllers.split(","):
                own = Path(name.lstrip("/"))
                yield from (_GROUPS / controllers / group for group in (own, *own.parents))
