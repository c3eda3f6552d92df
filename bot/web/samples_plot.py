"""The geometry of a slowdown's plot: what each commit measured, along the range."""

import math
import statistics
from dataclasses import dataclass

from bot.record.bisection import Trial
from bot.web.placement import Placement
from bot.web.windows import Window, windows
from workers.git.repository import Commit

_MOST_DOTS = 40


@dataclass(frozen=True)
class Column:
    """One commit's measurements. Heights run from 0 at the line's lowest sample to 1 at its highest."""

    x: float
    commit: Commit
    runs: int
    median: float
    median_height: float
    heights: list[float]


@dataclass(frozen=True)
class Plot:
    window: Window
    low: float
    high: float
    columns: list[Column]
    answer: float | None


def sample_plots(placement: Placement) -> list[Plot]:
    """Plots of the whole range and of its closest view; none unless the test measures something."""
    samples = {position: values for position, trials in placement.trials.items() if (values := _values(trials))}
    if not samples:
        return []
    views = windows(placement)
    return [_plot(placement, window, samples) for window in dict.fromkeys((views[0], views[-1]))]


def _values(trials: list[Trial]) -> list[float]:
    values = (run.value for trial in trials for run in trial.runs)
    return sorted(value for value in values if value is not None and math.isfinite(value))


def _plot(placement: Placement, window: Window, samples: dict[int, list[float]]) -> Plot:
    low, high = min(values[0] for values in samples.values()), max(values[-1] for values in samples.values())

    def height(value: float) -> float:
        return (value - low) / (high - low) if high > low else 0.5

    def column(position: int, values: list[float]) -> Column:
        median, commit = statistics.median(values), placement.line.commits[position]
        return Column(window.x(position), commit, len(values), median, height(median), [*map(height, _thinned(values))])

    columns = [column(position, values) for position, values in sorted(samples.items()) if position in window]
    return Plot(window, low, high, columns, None if placement.answer is None else window.x(placement.answer))


def _thinned(values: list[float]) -> list[float]:
    """At most `_MOST_DOTS` of the sorted values, evenly spaced and with both extremes."""
    if len(values) <= _MOST_DOTS:
        return values
    return [values[index * (len(values) - 1) // (_MOST_DOTS - 1)] for index in range(_MOST_DOTS)]
