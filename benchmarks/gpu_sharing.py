"""How long a bisection takes, and holds its one GPU, when builds are ten times as long as tests.

python -m benchmarks.gpu_sharing [--beside OTHER_XLA_BISECT] [--commits N] [--test-seconds S] [--culprits N]

Builds and tests sleep, and the GPU is made up. How long it is held is read from the kernel's table of locks, and the
tests' own time from what they write, so that neither figure is the product's word.
"""

import argparse
import json
import os
import random
import secrets
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from demo.history import History

_SLOTS, _BUILD_TO_TEST = 4, 10
_LOOK_SECONDS = 0.01
# Which slot gets the GPU next is chance, so a mean needs many bisections. They mostly sleep, and each has its own GPU.
_AT_ONCE = 4
_REPORT = "<log><gpu><uuid>{}</uuid><product_name>Made-up</product_name><minor_number>0</minor_number></gpu></log>"
_BUILD = 'sleep {seconds}; cp "$XLA_DIR/sum" "$XLA_BISECT_OUT/"'
_TEST = """date +-%s.%N >>{clock}; sleep {seconds}; date +%s.%N >>{clock}
[ "$(cat "$XLA_BISECT_OUT/sum")" = 4 ] || {{ echo 'AssertionError: the sum is wrong'; exit 1; }}"""


@dataclass(frozen=True)
class Timing:
    seconds: float
    held: float
    testing: float
    builds: int


def bisect(program: list[str], folder: Path, size: int, culprit: int, test_seconds: float) -> Timing:
    upstream, gpu, clock = History(folder / "xla.git"), f"GPU-{secrets.token_hex(4)}", folder / "clock"
    for number in range(size + 1):
        upstream.add(f"Change {number}", {"number": str(number), "sum": "5" if number >= culprit else "4"})
    commits = upstream.write()
    (folder / "nvidia-smi").write_text(f"#!/bin/sh\necho '{_REPORT.format(gpu)}'\n")
    (folder / "nvidia-smi").chmod(0o755)
    (lock := folder / f"xla-bisect-{gpu}.lock").touch()
    command = [
        *(*program, "run", "--upstream", str(upstream.path), "--good", commits[0], "--bad", commits[-1]),
        *("--build", _BUILD.format(seconds=test_seconds * _BUILD_TO_TEST)),
        *("--test", _TEST.format(seconds=test_seconds, clock=clock)),
        *("--gpus", "1", "--jobs", str(_SLOTS), "--state", str(folder / "state"), "--json"),
    ]
    env = os.environ | {"PATH": f"{folder}:{os.environ['PATH']}", "TMPDIR": str(folder)}
    started = time.monotonic()
    with (folder / "answer").open("w") as output:
        run = subprocess.Popen(command, env=env, cwd=folder, stdout=output, stderr=subprocess.DEVNULL)
        held = _seconds_locked(lock, run)
    answer = json.loads((folder / "answer").read_text())
    if answer["commit"] != commits[culprit]:
        raise SystemExit(f"{program} did not name the culprit: {answer['headline']}")
    return Timing(time.monotonic() - started, held, _seconds_testing(clock), answer["builds"])


def _seconds_locked(lock: Path, run: subprocess.Popen[bytes]) -> float:
    inode, held, last = f":{lock.stat().st_ino} ", 0.0, time.monotonic()
    while run.poll() is None:
        time.sleep(_LOOK_SECONDS)
        now = time.monotonic()
        held += (now - last) * (inode in Path("/proc/locks").read_text())
        last = now
    return held


def _seconds_testing(clock: Path) -> float:
    """A start is written as a negative time. A test that was cancelled has no end, and counts for nothing."""
    times = list(map(float, clock.read_text().split()))
    return sum(times[at] + times[at - 1] for at in range(1, len(times)) if times[at] > 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--beside", help="the xla-bisect command of another release, to compare with")
    parser.add_argument("--commits", type=int, default=300)
    parser.add_argument("--test-seconds", type=float, default=1)
    parser.add_argument("--culprits", type=int, default=16)
    options = parser.parse_args()
    programs = {"this": [sys.executable, "-m", "bot"]} | ({"other": [options.beside]} if options.beside else {})
    culprits = random.Random(1).sample(range(1, options.commits + 1), options.culprits)

    def timed(case: tuple[int, str]) -> Timing:
        with tempfile.TemporaryDirectory(prefix="gpu-sharing-") as folder:
            return bisect(programs[case[1]], Path(folder), options.commits, case[0], options.test_seconds)

    cases, totals = list(product(culprits, programs)), dict.fromkeys(programs, 0.0)
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        for (culprit, name), took in zip(cases, pool.map(timed, cases), strict=True):
            totals[name] += took.seconds
            print(
                f"culprit {culprit}, {name}: {took.seconds:.0f} s, {took.builds} builds; the GPU was held for "
                f"{took.held:.1f} s, {took.held / took.testing:.2f} times the tests' {took.testing:.1f} s",
                flush=True,
            )
    if options.beside:
        print(f"This release took {totals['this'] / totals['other']:.0%} of the other's time.")


if __name__ == "__main__":
    main()
