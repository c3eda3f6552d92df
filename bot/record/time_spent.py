"""What trials took of the machines, with GPU time apart from build time."""

from collections.abc import Iterable
from typing import NamedTuple

from bot.record.bisection import Trial


class TimeSpent(NamedTuple):
    """Sums over trials, so each can exceed the time on the clock. The JSON and the metrics use these names."""

    build_seconds: float
    gpu_seconds: float
    waited_seconds: float


def time_spent(trials: Iterable[Trial]) -> TimeSpent:
    """A reused result counts for nothing: its times are another bisection's."""
    results = [trial.result for trial in trials if trial.result and not trial.result.reused_from]
    return TimeSpent(
        build_seconds=round(sum(result.build.seconds for result in results if result.build), 3),
        gpu_seconds=round(sum(result.gpu_seconds for result in results), 3),
        waited_seconds=round(sum(result.waited_seconds for result in results), 3),
    )
