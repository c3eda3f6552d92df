"""Bisections under random faults: python -m benchmarks.chaos --image IMAGE [--bisections N] [--faults N] [--seed N]

The seed fixes the culprits and the draw of faults. Which of them strike, and where, depends on the machine's timing.
"""

import argparse
import random
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from redis import RedisError

from benchmarks.chaos_audit import audit, leftovers
from benchmarks.chaos_faults import FAULTS, TARGETS
from benchmarks.chaos_rig import LEASE_SECONDS, Rig
from benchmarks.chaos_secret import leaks, while_running
from bot.queue.redis_fleet import RedisFleet
from bot.record.bisection import Bisection, Trial
from demo.service import until
from workers.config.errors import UserError
from workers.config.settings import Service

_OPEN_REQUESTS = 8
# A delivery that a dead receiver missed is looked for once a minute.
_STALL_SECONDS = 150


@dataclass
class Outcome:
    faults: Counter[str]
    """Only those that took effect, and began while a request was open."""
    trials: Counter[str]
    """By how they ended."""
    kinds: Counter[str]
    """What the trials that ran to their end had. One can count under several."""
    problems: dict[str, list[str]]


class _Storm:
    def __init__(self, rig: Rig, seed: int, pool: ThreadPoolExecutor) -> None:
        self._rig, self._pool, self._dice = rig, pool, random.Random(seed)
        self._struck: list[tuple[str, Future[bool]]] = []
        self._latest: dict[str, Future[bool]] = {}

    def rage(self, total: float) -> None:
        """Until so many faults have taken effect, or no request is open."""
        while self.tally().total() < total and self._rig.open_requests:
            [name] = self._dice.choices(list(FAULTS), [weight for weight, _ in FAULTS.values()])
            dice, target = random.Random(self._dice.random()), TARGETS.get(name, name)
            if target not in self._latest or self._latest[target].done():
                self._latest[target] = self._pool.submit(FAULTS[name][1], self._rig, dice)
                self._struck.append((name, self._latest[target]))
            time.sleep(self._dice.uniform(0, 0.6))

    def tally(self) -> Counter[str]:
        return Counter(name for name, future in self._struck if future.done() and future.result())


def run_chaos(folder: Path, image: str, bisections: int, faults: int, workers: int, seed: int) -> Outcome:
    with ExitStack() as stack:
        rig = Rig(folder, stack, workers, image)
        rig.plant(bisections, random.Random(seed))
        rig.start(stack)
        until(lambda: len(RedisFleet(rig.service.redis, Service()).slots()) == workers)
        with _following(rig) as leaked:
            with ThreadPoolExecutor(len(FAULTS)) as pool:
                storm = _Storm(rig, seed, pool)
                for number, planted in enumerate(rig.planted, 1):
                    _wait_for_room(rig)
                    planted.ask(rig.service)
                    storm.rage(faults * number / bisections)
            _settle(rig)
        records = [bisection for planted in rig.planted for bisection in planted.bisections(rig.service)]
        ended = [(bisection, trial) for bisection in records for trial in bisection.trials if trial.result]
        endings = Counter(_ending(trial) for _, trial in ended)
        kinds = Counter(kind for each, trial in ended if _ending(trial) == "finished" for kind in _kinds(each, trial))
        return Outcome(storm.tally(), endings, kinds, audit(rig, records, leaked))


@contextmanager
def _following(rig: Rig) -> Iterator[set[str]]:
    """Marks requests as finished. Yields the places where the secret has shown meanwhile."""
    leaked: set[str] = set()
    stop = threading.Event()

    def follow() -> None:
        while not stop.wait(0.5):
            with suppress(RedisError):
                for planted in rig.open_requests:
                    for bisection in planted.bisections(rig.service)[:1]:
                        leaked.update(leaks(rig, while_running(rig, bisection)))
                        planted.finished = bisection.verdict is not None

    with ThreadPoolExecutor(1) as pool:
        follower = pool.submit(follow)
        try:
            yield leaked
        finally:
            stop.set()
        follower.result()


def _wait_for_room(rig: Rig) -> None:
    """Requests, and with them the faults, come only as fast as answers do, so that faults strike work in progress."""
    with suppress(TimeoutError):
        until(lambda: sum(planted.accepted for planted in rig.open_requests) < _OPEN_REQUESTS, _STALL_SECONDS)


def _settle(rig: Rig) -> None:
    store = rig.service.store
    with suppress(TimeoutError):
        until(lambda: store.count() >= len(rig.planted), _STALL_SECONDS)
        until(lambda: not store.active_ids() and not store.unpublished(), _STALL_SECONDS)
        until(lambda: not leftovers(rig), 3 * LEASE_SECONDS)
    until(lambda: rig.service.healthy)


def _ending(trial: Trial) -> str:
    return trial.result.trouble.kind if trial.result and trial.result.trouble else "finished"


def _kinds(bisection: Bisection, trial: Trial) -> list[str]:
    settings = bisection.request.settings
    has = {
        "Apptainer" if settings.executor == "slurm" and settings.image else settings.executor: True,
        "GPU": trial.result and trial.result.gpu_seconds,
        "secret": settings.secrets,
        "mount": settings.mounts,
        "kept files": trial.kept.files,
        "repeat": trial.repeat,
        "prebuilt": trial.subject.prebuilt,
        "narrow": trial.scope_run,
    }
    return [kind for kind, present in has.items() if present]


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{name} {count}" for name, count in counts.most_common())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--image", required=True, help="any local image with sh, such as busybox")
    for name, default in {"bisections": 96, "faults": 1000, "workers": 4, "seed": 1}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--keep", type=Path, help="a new folder in which to keep the logs and the records")
    options, started = parser.parse_args(), time.monotonic()
    with tempfile.TemporaryDirectory(prefix="chaos-") as temporary:
        folder = (options.keep or Path(temporary)).resolve()
        sizes = options.bisections, options.faults, options.workers
        try:
            outcome = run_chaos(folder, options.image, *sizes, options.seed)
        except UserError as error:
            parser.error(str(error))
    print(f"{options.bisections} bisections on {options.workers} workers in {time.monotonic() - started:.0f} s")
    for title, counts in {"faults": outcome.faults, "trials": outcome.trials}.items():
        print(f"{counts.total()} {title}: {_listed(counts)}")
    print(f"Among the finished trials: {_listed(outcome.kinds)}")
    for name, cases in outcome.problems.items():
        print(f"{len(cases)} {name}", *cases, sep="\n    ")
    return int(any(outcome.problems.values()))


if __name__ == "__main__":
    sys.exit(main())
