"""The geometry of the range's picture. Its size does not grow with the range."""

import math
from dataclasses import dataclass
from itertools import zip_longest

from bot.record.bisection import Trial, TrialOutcome
from bot.web.placement import Placement
from bot.web.windows import Window, windows
from workers.git.repository import Commit

_MOST_BARS = 300
# Each outcome has a labelled row and a shape of its own, so colour is never the only sign. The first two always show.
_ROWS: tuple[TrialOutcome, ...] = ("passed", "failed", "flaky", "skipped", "error", "running")


@dataclass(frozen=True)
class Bar:
    """The belief in one commit, or in several neighbours where the range is long."""

    x: float
    width: float
    height: float
    """From 0 to 1, against the panel's tallest."""
    chance: float
    first: Commit
    commits: int


@dataclass(frozen=True)
class Mark:
    x: float
    commit: Commit
    trial: Trial


@dataclass(frozen=True)
class Panel:
    window: Window
    bars: list[Bar]
    rows: dict[TrialOutcome, list[Mark]]
    possible: tuple[float, float] | None
    answer: float | None
    enlarged: tuple[float, float] | None
    """The part that the next panel shows."""


def range_panels(placement: Placement) -> list[Panel]:
    """One panel for the whole range, then one for each closer view."""
    views = windows(placement)
    return [_panel(placement, window, closer) for window, closer in zip_longest(views, views[1:])]


def _panel(placement: Placement, window: Window, closer: Window | None) -> Panel:
    possible = [position for position in placement.possible if position in window]
    return Panel(
        window=window,
        bars=_bars(placement, window),
        rows={row: marks for row in _ROWS if (marks := _marks(placement, window, row)) or row in _ROWS[:2]},
        possible=window.span(possible[0], possible[-1]) if possible else None,
        answer=None if placement.answer is None else window.x(placement.answer),
        enlarged=window.span(closer.first, closer.last) if closer else None,
    )


def _bars(placement: Placement, window: Window) -> list[Bar]:
    step = math.ceil(len(window) / _MOST_BARS)
    groups = [range(first, min(first + step, window.last + 1)) for first in range(window.first, window.last + 1, step)]
    chances = [sum(placement.belief.get(position, 0) for position in group) for group in groups]
    tallest = max(chances)
    return [
        Bar(*window.span(group[0], group[-1]), chance / tallest, chance, placement.line.commits[group[0]], len(group))
        for group, chance in zip(groups, chances, strict=True)
        if chance > tallest / 1000
    ]


def _marks(placement: Placement, window: Window, outcome: TrialOutcome) -> list[Mark]:
    latest = {
        position: trial
        for position, trials in sorted(placement.trials.items())
        for trial in trials
        if position in window and trial.outcome == outcome
    }
    return [Mark(window.x(position), placement.line.commits[position], trial) for position, trial in latest.items()]
