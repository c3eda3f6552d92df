"""Check `find_pin` against a table of real pin updates, and time it.

Usage: python -m benchmarks.pins TABLE CLONE [--xla CLONE]
TABLE is tab-separated, with the columns consumer_commit, old_pin and new_pin.
"""

import argparse
import csv
import statistics
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

from workers.git.repository import Repository
from workers.patches import PatchRejected, apply_patches
from workers.pins import Pin, find_pin, load_patches, other_changes
from workers.trial import Patch


@dataclass
class Tally:
    consumer: Repository
    xla: Repository | None
    wrong: list[str] = field(default_factory=list)
    pin_seconds: list[float] = field(default_factory=list)
    patch_seconds: list[float] = field(default_factory=list)
    rejected: list[str] = field(default_factory=list)
    pin_only: int = 0
    disagreeing: int = 0

    def check_update(self, commit: str, old: str, new: str) -> None:
        parent = self.consumer.resolve(f"{commit}^")
        before, after = self._pin(parent, old), self._pin(commit, new)
        self.pin_only += not other_changes(self.consumer, parent, commit, before, after)
        self.disagreeing += bool(after.disagreeing)
        if self.xla and after.patches:
            self._apply(self.xla, after, load_patches(self.consumer, commit, after))

    def _pin(self, commit: str, expected: str) -> Pin:
        start = time.perf_counter()
        pin = find_pin(self.consumer, commit)
        self.pin_seconds.append(time.perf_counter() - start)
        if pin.commit != expected:
            self.wrong.append(f"{commit}: found {pin.commit}, expected {expected}")
        return pin

    def _apply(self, xla: Repository, pin: Pin, patches: tuple[Patch, ...]) -> None:
        start = time.perf_counter()
        try:
            apply_patches(xla, pin.commit, patches)
        except PatchRejected as rejection:
            self.rejected.append(f"{pin.commit}: {rejection}")
        self.patch_seconds.append(time.perf_counter() - start)


def summary(what: str, failures: list[str], seconds: list[float]) -> str:
    timing = f"median {statistics.median(seconds) * 1000:.0f} ms, slowest {max(seconds) * 1000:.0f} ms"
    return "\n".join([*failures, f"{what}: {len(seconds) - len(failures)} of {len(seconds)} ({timing})"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("clone", type=Path)
    parser.add_argument("--xla", type=Path, help="also apply each update's patches at its new pin")
    options = parser.parse_args()
    tally = Tally(Repository.open(options.clone), options.xla and Repository.open(options.xla))
    for row in csv.DictReader(options.table.read_text().splitlines(), delimiter="\t"):
        tally.check_update(row["consumer_commit"], row["old_pin"], row["new_pin"])
    print(summary("pins read correctly", tally.wrong, tally.pin_seconds))
    if tally.patch_seconds:
        print(summary("patch sets that apply at their own pin", tally.rejected, tally.patch_seconds))
    print(f"updates that change only the pin: {tally.pin_only}; that leave copies disagreeing: {tally.disagreeing}")
    sys.exit(bool(tally.wrong or tally.rejected))


if __name__ == "__main__":
    main()
