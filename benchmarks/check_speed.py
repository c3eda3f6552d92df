"""Time the `check` command beside `git log -p` over the same 1,000 commits.

Usage: python -m benchmarks.check_speed CONSUMER_CLONE XLA_CLONE HEAD...
Each HEAD is a commit of the consumer, whose pin is moved 1,000 commits on. The best of three runs counts.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from workers.git.repository import Repository
from workers.pins import find_pin

COMMITS, RUNS = 1000, 3


def seconds(*command: object) -> tuple[float, float]:
    """On the clock, and of the processor with all its children. Other load moves the second much less."""
    start = os.times()
    done = subprocess.run(list(map(str, command)), stdout=subprocess.DEVNULL)
    if done.returncode not in (0, 1):
        sys.exit(done.returncode)
    end = os.times()
    return end.elapsed - start.elapsed, sum(end[2:4]) - sum(start[2:4])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("consumer", type=Path)
    parser.add_argument("xla", type=Path)
    parser.add_argument("heads", nargs="+")
    options = parser.parse_args()
    consumer, xla = Repository.open(options.consumer), Repository.open(options.xla)
    for head in options.heads:
        old = find_pin(consumer, consumer.resolve(head)).commit
        new = xla.run("rev-list", "--first-parent", "--reverse", f"{old}..HEAD").split()[COMMITS - 1]
        log = ("git", "-C", options.xla, "log", "-p", f"{old}..{new}")
        check = (sys.executable, "-m", "bot", "check", "--consumer", options.consumer, "--upstream", options.xla)
        runs = [(*seconds(*log), *seconds(*check, "--head", head, "--to", new)) for _ in range(RUNS)]
        best = list(map(min, zip(*runs, strict=True)))
        for kind, plain, ours in zip(("clock", "processor"), best[:2], best[2:], strict=True):
            print(f"{head}, {kind}: git log -p {plain:.2f} s, check {ours:.2f} s, {ours / plain:.2f} times", flush=True)


if __name__ == "__main__":
    main()
