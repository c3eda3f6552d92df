"""Bisections under random faults: python -m benchmarks.chaos --image IMAGE [--bisections N] [--faults N] [--seed N]

The seed fixes the culprits and the sequence of faults. Where each fault strikes depends on the machine's timing.
"""

import argparse
import random
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

from benchmarks.chaos_audit import audit, leftovers
from benchmarks.chaos_faults import FAULTS
from benchmarks.chaos_rig import LEASE_SECONDS, Planted, Rig
from bot.queue.redis_fleet import RedisFleet
from config.settings import Service
from demo.service import until

_OPEN_REQUESTS = 8
# A delivery that a dead receiver missed is looked for once a minute.
_STALL_SECONDS = 150


@dataclass
class Outcome:
    faults: Counter[str]
    """Only those that took effect."""
    trials: Counter[str]
    problems: dict[str, list[str]]


class _Storm:
    def __init__(self, rig: Rig, seed: int, pool: ThreadPoolExecutor) -> None:
        self._rig, self._pool, self._dice = rig, pool, random.Random(seed)
        self._struck: list[tuple[str, Future[bool]]] = []
        # Faults overlap, except those that would undo each other.
        self._turns = {_target(name): threading.Lock() for name in FAULTS}

    @property
    def effective(self) -> int:
        return sum(not future.done() or future.result() for _, future in self._struck)

    def strike(self) -> None:
        time.sleep(self._dice.uniform(0, 1))
        [name] = self._dice.choices(list(FAULTS), [weight for weight, _ in FAULTS.values()])
        self._struck.append((name, self._pool.submit(self._inject, name, random.Random(self._dice.random()))))

    def _inject(self, name: str, dice: random.Random) -> bool:
        with self._turns[_target(name)]:
            return FAULTS[name][1](self._rig, dice)

    def tally(self) -> Counter[str]:
        return Counter(name for name, future in self._struck if future.result())


def _target(fault: str) -> str:
    return "Redis" if fault.startswith("Redis") else fault


def run_chaos(folder: Path, image: str, bisections: int, faults: int, workers: int, seed: int) -> Outcome:
    with ExitStack() as stack:
        rig = Rig(folder, stack, workers, image)
        rig.plant(bisections, random.Random(seed))
        rig.start(stack)
        until(lambda: len(RedisFleet(rig.service.redis, Service()).slots()) == workers)
        with ThreadPoolExecutor(64) as pool:
            storm = _Storm(rig, seed, pool)
            for number, planted in enumerate(rig.planted, 1):
                _ask(rig, planted)
                while storm.effective < faults * number / bisections:
                    storm.strike()
        _settle(rig)
        return Outcome(storm.tally(), _trials(rig), audit(rig))


def _ask(rig: Rig, planted: Planted) -> None:
    """Requests, and with them the faults, come only as fast as answers do, so that faults strike work in progress."""
    with suppress(TimeoutError):
        until(lambda: sum(each.accepted and not each.answered for each in rig.planted) < _OPEN_REQUESTS, _STALL_SECONDS)
    planted.delivery = rig.github.events.comment(planted.pull, "/bisect")
    planted.accepted = rig.github.send(planted.delivery) == HTTPStatus.ACCEPTED
    if not planted.accepted:
        until(lambda: rig.service.healthy)


def _settle(rig: Rig) -> None:
    store = rig.service.store
    with suppress(TimeoutError):
        until(lambda: store.count() >= len(rig.planted), _STALL_SECONDS)
        until(lambda: not store.active_ids() and not store.unpublished(), _STALL_SECONDS)
        until(lambda: not leftovers(rig), 3 * LEASE_SECONDS)


def _trials(rig: Rig) -> Counter[str]:
    store = rig.service.store
    results = (trial.result for summary in store.recent(store.count()) for trial in store.load(summary.id).trials)
    return Counter(result.trouble.kind if result.trouble else "finished" for result in results if result)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--image", required=True, help="any local image with sh, such as busybox")
    for name, default in {"bisections": 100, "faults": 220, "workers": 4, "seed": 1}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--keep", type=Path, help="a new folder in which to keep the logs and the records")
    options, started = parser.parse_args(), time.monotonic()
    with tempfile.TemporaryDirectory(prefix="chaos-") as temporary:
        folder = (options.keep or Path(temporary)).resolve()
        outcome = run_chaos(folder, options.image, options.bisections, options.faults, options.workers, options.seed)
    print(f"{options.bisections} bisections on {options.workers} workers in {time.monotonic() - started:.0f} s")
    for title, counts in {"faults": outcome.faults, "trials": outcome.trials}.items():
        print(f"{counts.total()} {title}: {', '.join(f'{name} {count}' for name, count in counts.most_common())}")
    for name, cases in outcome.problems.items():
        print(f"{len(cases)} {name}", *cases, sep="\n    ")
    return int(any(outcome.problems.values()))


if __name__ == "__main__":
    sys.exit(main())
