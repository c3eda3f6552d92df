"""What builds and test runs have cost so far."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass

from bot.inquiry.hunting.track import Track
from bot.record.releases import RELEASES
from bot.search import CHEAPEST_BUILD

# Below this, differences between builds are noise.
_TELLING_SECONDS = 5
_TELLING_CORRELATION = 0.5


@dataclass(frozen=True)
class Costs:
    build: float = CHEAPEST_BUILD
    per_commit: float = 0.0
    """Both in test runs."""
    trial_seconds: float | None = None


def measure_costs(track: Track) -> Costs:
    alike = (t for t in track.case.trials if bool(t.subject.prebuilt) == (track.line.repository == RELEASES))
    results = [trial.result for trial in alike if trial.result and not trial.result.trouble]
    results = [result for result in results if not result.reused_from]
    builds = [result.seconds - sum(run.seconds for run in result.runs) for result in results if result.build]
    runs = [run.seconds for result in results for run in result.runs]
    if not builds:
        return Costs()
    typical, trial_seconds = statistics.median(builds), sum(result.seconds for result in results) / len(builds)
    if typical < _TELLING_SECONDS:
        return Costs(trial_seconds=trial_seconds)
    unit = max(statistics.median(runs), typical / 1000) if runs else typical / CHEAPEST_BUILD
    near, slope = _fit(list(_moves(track))) or (typical, 0.0)
    return Costs(max(CHEAPEST_BUILD, near / unit), slope / unit, trial_seconds)


def _moves(track: Track) -> Iterator[tuple[int, float]]:
    """Each build's distance from its slot's last one, and its time."""
    last: dict[str, int] = {}
    for trial in track.case.trials:
        if trial.built and trial.result and trial.result.build and (positions := track.positions(trial.subject)):
            if trial.slot in last and trial.result.build.exit_code == 0:
                yield abs(positions[0] - last[trial.slot]), trial.result.build.seconds
            last[trial.slot] = positions[0]


def _fit(moves: list[tuple[int, float]]) -> tuple[float, float] | None:
    distances, seconds = [distance for distance, _ in moves], [spent for _, spent in moves]
    if len(set(distances)) < 2 or len(set(seconds)) < 2:
        return None
    if statistics.correlation(distances, seconds) < _TELLING_CORRELATION:
        return None
    slope, intercept = statistics.linear_regression(distances, seconds)
    return max(intercept, min(seconds) / 2), slope
