"""How well the search places slowdowns in noisy measurements: `python -m benchmarks.slowdowns`."""

import argparse
import random
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from statistics import mean

from bot.search import Sample, SearchSlot, Shift, decide_metric

SIZE = 128
BASELINE = 100.0


@dataclass(frozen=True)
class Timings:
    slowdowns: Mapping[int, float]
    """For each position that slows the test, by what share."""
    seed: int = 0
    noise: float = 0.03
    outliers: float = 0.0
    """The share of runs that take up to three times as long."""
    broken: Collection[int] = ()
    size: int = SIZE

    def true_value(self, position: int) -> float:
        value = BASELINE
        for start, share in self.slowdowns.items():
            value *= 1 + share * (position >= start)
        return value

    def measure(self, position: int, rng: random.Random) -> float:
        stall = rng.uniform(1, 3) if rng.random() < self.outliers else 1
        return self.true_value(position) * rng.gauss(1, self.noise) * stall


@dataclass(frozen=True)
class Finding:
    shifts: tuple[Shift, ...]
    builds: int
    runs: int

    @property
    def named(self) -> set[int]:
        return {shift.after for shift in self.shifts if shift.after == shift.before + 1}


def search(timings: Timings, workers: int = 1) -> Finding:
    rng = random.Random(f"noise {timings.seed}")
    samples: list[Sample] = []
    skipped: set[int] = set()
    slots, builds = [SearchSlot()] * workers, 0
    while (decision := decide_metric(timings.size, samples, skipped, slots)).shifts is None:
        if not decision.probes:
            raise RuntimeError("The search neither concluded nor asked for a measurement")
        for probe in decision.probes:
            builds += slots[probe.slot] != SearchSlot(probe.position, holds=True)
            slots[probe.slot] = SearchSlot(probe.position, holds=probe.position not in timings.broken)
            if probe.position in timings.broken:
                skipped.add(probe.position)
            else:
                samples += [Sample(probe.position, timings.measure(probe.position, rng)) for _ in range(probe.runs)]
    return Finding(decision.shifts, builds, len(samples))


def planted(seed: int, *shares: float, outliers: float = 0.0) -> Timings:
    positions = random.Random(f"slowdowns {seed}").sample(range(1, SIZE + 1), len(shares))
    return Timings(dict(zip(positions, shares, strict=True)), seed, outliers=outliers)


ROWS: dict[str, Callable[[int], Timings]] = {
    "One slowdown of 10%": lambda seed: planted(seed, 0.1),
    "No slowdown": planted,
    "Two slowdowns of 10%": lambda seed: planted(seed, 0.1, 0.1),
    "Slowdowns of 20% and 5%": lambda seed: planted(seed, 0.2, 0.05),
    "One of 10%, and 5% of runs stall": lambda seed: planted(seed, 0.1, outliers=0.05),
    "One of 3%": lambda seed: planted(seed, 0.03),
}


def _row(name: str, cases: list[tuple[Timings, Finding]]) -> str:
    exact = mean(found.named == set(timings.slowdowns) for timings, found in cases)
    wrong = mean(bool(found.named - set(timings.slowdowns)) for timings, found in cases)
    covered = [
        shift.low <= timings.true_value(shift.after) - timings.true_value(shift.before) <= shift.high
        for timings, found in cases
        for shift in found.shifts
    ]
    coverage = f"{mean(covered):.1%}" if covered else ""
    builds, runs = mean(found.builds for _, found in cases), mean(found.runs for _, found in cases)
    return f"| {name} | {exact:.1%} | {wrong:.1%} | {coverage} | {builds:.1f} | {runs:.0f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=300)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    print("| History | Exactly right | Wrong commit named | Interval holds the true size | Mean builds | Mean runs |")
    print("| --- " * 6 + "|")
    for name, make in ROWS.items():
        histories = map(make, range(options.first_seed, options.first_seed + options.seeds))
        print(_row(name, [(timings, search(timings)) for timings in histories]), flush=True)


if __name__ == "__main__":
    main()
