"""The faults of the chaos benchmark. Each returns whether it took effect, once it is over."""

import random
import shutil
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from benchmarks import chaos_slurm_faults as slurm
from benchmarks.chaos_requests import VERDICT, Planted, PlantedCommit
from benchmarks.chaos_rig import LEASE_SECONDS, Rig
from benchmarks.chaos_surroundings import filled
from demo.github.deliveries import Delivery
from demo.github.faults import Fault, Kind

Injection = Callable[[Rig, random.Random], bool]


def _some_worker(rig: Rig, dice: random.Random) -> str:
    return dice.choice(list(rig.machines))


def _on_pulls(requests: list[Planted]) -> list[PlantedCommit]:
    return [planted for planted in requests if isinstance(planted, PlantedCommit)]


def _signal(role: str | None, number: int, rig: Rig, dice: random.Random) -> bool:
    process = rig.processes[role or _some_worker(rig, dice)]
    alive = process.poll() is None
    process.send_signal(number)
    return alive


def _freeze(process: subprocess.Popen[bytes] | None, seconds: float) -> bool:
    if process is None or process.poll() is not None:
        return False
    process.send_signal(signal.SIGSTOP)
    time.sleep(seconds)
    process.send_signal(signal.SIGCONT)
    return True


def _freeze_worker(rig: Rig, dice: random.Random) -> bool:
    return _freeze(rig.processes[_some_worker(rig, dice)], LEASE_SECONDS * dice.uniform(1, 1.5))


def _freeze_redis(rig: Rig, dice: random.Random) -> bool:
    return _freeze(rig.redis.process, LEASE_SECONDS * dice.uniform(0.2, 1.3))


def _restart_redis(rig: Rig, dice: random.Random) -> bool:
    assert rig.redis.process
    rig.redis.process.kill()
    time.sleep(dice.uniform(0, 3))
    rig.redis.start()
    return True


def _lose_engine(rig: Rig, dice: random.Random) -> bool:
    with rig.engine.cut():
        time.sleep(dice.uniform(0, 4))
    return True


def _fill_disk(rig: Rig, dice: random.Random) -> bool:
    if rig.own_disks:
        with filled(rig.machines[_some_worker(rig, dice)]):
            time.sleep(dice.uniform(1, 4))
    return rig.own_disks


def _trigger(rig: Rig, files: list[Path]) -> bool:
    """Whether a build took one of them."""
    with suppress(OSError):
        for file in files:
            file.touch()
    placed = [file for file in files if file.exists()]
    taken = bool(placed and rig.soon(lambda: not all(file.exists() for file in placed)))
    for file in files:
        file.unlink(missing_ok=True)
    return taken


def _misbuild(name: str, rig: Rig, dice: random.Random) -> bool:
    return _trigger(rig, [rig.trials.triggers / name])


def _exhaust_memory(rig: Rig, dice: random.Random) -> bool:
    return _trigger(rig, [cache / "memory" for cache in rig.machines[_some_worker(rig, dice)].glob("caches/*")])


def _cut_fetch(rig: Rig, dice: random.Random) -> bool:
    rig.git.packs_to_cut = 1
    cut = bool(rig.soon(lambda: not rig.git.packs_to_cut))
    rig.git.packs_to_cut = 0
    return cut


def _damage(patterns: tuple[str, ...], rig: Rig, dice: random.Random) -> bool:
    state = dice.choice([rig.service.state, *rig.machines.values()])
    with suppress(OSError, IndexError):
        victim = dice.choice(sorted(state.glob(dice.choice(patterns))))
        if victim.is_dir():
            shutil.rmtree(victim)
        else:
            victim.unlink()
            victim.write_bytes(dice.randbytes(100))
        return True
    return False


def _force_push(rig: Rig, dice: random.Random) -> bool:
    if requests := _on_pulls(rig.open_requests):
        planted = dice.choice(requests)
        rig.github.send(rig.github.events.push(planted.pull, rig.new_head(planted)))
    return bool(requests)


def _github(kind: Kind, method: str | None, path: str, rig: Rig, dice: random.Random) -> bool:
    times = dice.randint(1, 3)
    rig.github.faults.append(fault := Fault(kind, method, path, times))
    return bool(rig.soon(lambda: fault.times < times))


def _github_down(rig: Rig, dice: random.Random) -> bool:
    """Its API and its git, for longer than a trial's usual attempts last."""
    rig.github.faults.append(fault := Fault("server_error", times=10**9))
    rig.git.outage = 502
    time.sleep(dice.uniform(16, 20))
    fault.times, rig.git.outage = 0, None
    return True


def _expire_tokens(rig: Rig, dice: random.Random) -> bool:
    rig.github.expire_app_tokens()
    return True


def _delete_comment(rig: Rig, dice: random.Random) -> bool:
    """One that is deleted after its verdict is meant to stay deleted."""
    for planted in reversed(_on_pulls(rig.open_requests)):
        for comment in planted.pull.bot_comments:
            if VERDICT not in comment.body:
                planted.pull.comments.remove(comment)
                return True
    return False


def _deliver_again(rig: Rig, dice: random.Random, *, new_guid: bool) -> bool:
    """Any earlier one, so it is also late and out of order."""
    delivery = dice.choice([planted.delivery for planted in _on_pulls(rig.planted) if planted.delivery])
    rig.github.send(Delivery(delivery.event, delivery.payload) if new_guid else delivery)
    return True


_MIRROR = ("mirrors/*.git/HEAD", "mirrors/*.git/objects/pack/*", "mirrors/*.git/objects/??/*", "mirrors/*.git/refs")
_CHECKOUT = tuple(f"slots/*/workspaces/*/{part}" for part in ("git/*/index", "git/*/HEAD", "git/*", "xla/version"))

FAULTS: dict[str, tuple[int, Injection]] = {
    "receiver killed": (4, partial(_signal, "receiver", signal.SIGKILL)),
    "control worker killed": (4, partial(_signal, "control", signal.SIGKILL)),
    "build worker killed": (10, partial(_signal, None, signal.SIGKILL)),
    "build worker drained": (3, partial(_signal, None, signal.SIGTERM)),
    "build worker frozen": (4, _freeze_worker),
    "Redis killed": (3, _restart_redis),
    "Redis unreachable": (2, _freeze_redis),
    "Docker engine lost": (6, _lose_engine),
    "container out of memory": (6, _exhaust_memory),
    "build hangs": (4, partial(_misbuild, "hang")),
    "build prints without end": (6, partial(_misbuild, "flood")),
    "build leaves children": (8, partial(_misbuild, "children")),
    "disk full": (6, _fill_disk),
    "fetch cut short": (6, _cut_fetch),
    "mirror damaged": (8, partial(_damage, _MIRROR)),
    "checkout damaged": (8, partial(_damage, _CHECKOUT)),
    "pull request force-pushed": (6, _force_push),
    "GitHub 502": (4, partial(_github, "server_error", None, "")),
    "GitHub down": (1, _github_down),
    "GitHub 403": (3, partial(_github, "secondary_limit", None, "")),
    "GitHub 429": (3, partial(_github, "too_many", None, "")),
    "GitHub takes a comment unanswered": (4, partial(_github, "taken_unanswered", "POST", "/comments$")),
    "token expired": (4, _expire_tokens),
    "comment deleted": (4, _delete_comment),
    "delivery duplicated": (4, partial(_deliver_again, new_guid=False)),
    "delivery replayed": (4, partial(_deliver_again, new_guid=True)),
    "job pre-empted": (8, slurm.preempt),
    "job cancelled": (6, slurm.cancel),
    "job suspended": (5, slurm.suspend),
    "srun killed": (5, slurm.kill_srun),
    "node killed": (4, slurm.restart_node),
    "controller killed": (3, slurm.restart_controller),
}
"""By name, the weight with which each is drawn, and the fault."""

TARGETS = {
    **dict.fromkeys(("Redis killed", "Redis unreachable"), "Redis"),
    **dict.fromkeys(("job pre-empted", "node killed", "controller killed"), "Slurm"),
}
"""Faults that would undo each other share a target, which takes one at a time. Any other is its own target."""
