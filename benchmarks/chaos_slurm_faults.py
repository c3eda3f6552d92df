"""The faults that strike the chaos benchmark's cluster. Each waits for one of the service's jobs to strike."""

import random
import time
from collections.abc import Callable
from contextlib import suppress
from functools import wraps

import psutil

from benchmarks.chaos_rig import Rig
from demo.service import until

_ASK_SECONDS = 0.2


def _on_a_job(strike: Callable[[Rig, random.Random, str, str], bool]) -> Callable[[Rig, random.Random], bool]:
    """`strike` gets the id and the node of a job that is running."""

    @wraps(strike)
    def fault(rig: Rig, dice: random.Random) -> bool:
        def running() -> list[str]:
            time.sleep(_ASK_SECONDS)
            return [job for job in rig.cluster.jobs("%i %N %T %j") if " RUNNING xla-bisect-" in job]

        jobs = rig.soon(running)
        return bool(jobs and strike(rig, dice, *dice.choice(jobs).split()[:2]))

    return fault


def _state(rig: Rig, job: str) -> str:
    """Also of a job that has ended, once the controller answers."""

    def answer() -> list[str]:
        time.sleep(_ASK_SECONDS)
        return rig.cluster.ask("squeue", "--noheader", "--states=all", "--format=%i %T").splitlines()

    return dict(line.split() for line in until(answer)).get(job, "")


@_on_a_job
def preempt(rig: Rig, dice: random.Random, job: str, node: str) -> bool:
    rig.cluster.preempt(node)
    return _state(rig, job) == "PREEMPTED"


@_on_a_job
def restart_node(rig: Rig, dice: random.Random, job: str, node: str) -> bool:
    rig.cluster.kill(node)
    time.sleep(dice.uniform(0, 4))
    rig.cluster.start_node(node)
    return True


@_on_a_job
def restart_controller(rig: Rig, dice: random.Random, job: str, node: str) -> bool:
    rig.cluster.kill("controller")
    time.sleep(dice.uniform(0, 4))
    rig.cluster.start_controller()
    until(lambda: rig.cluster.ask("sinfo", "--noheader"))
    return True


@_on_a_job
def cancel(rig: Rig, dice: random.Random, job: str, node: str) -> bool:
    rig.cluster.ask("scancel", job)
    rig.soon(lambda: _state(rig, job) != "COMPLETING")
    return _state(rig, job) == "CANCELLED"


@_on_a_job
def suspend(rig: Rig, dice: random.Random, job: str, node: str) -> bool:
    rig.cluster.ask("scontrol", "suspend", job)
    suspended = _state(rig, job) == "SUSPENDED"
    time.sleep(dice.uniform(1, 8) * suspended)
    while _state(rig, job) == "SUSPENDED":
        rig.cluster.ask("scontrol", "resume", job)
    return suspended


def kill_srun(rig: Rig, dice: random.Random) -> bool:
    def kill() -> bool:
        time.sleep(_ASK_SECONDS)
        with suppress(psutil.Error):
            for child in psutil.Process(rig.processes[dice.choice(list(rig.machines))].pid).children():
                if child.name() == "srun" and "--test-only" not in child.cmdline():
                    child.kill()
                    return True
        return False

    return bool(rig.soon(kill))
