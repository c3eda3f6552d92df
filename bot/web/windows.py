"""Stretches of the line to draw: all of it, then ever closer views of where the answer lies."""

from dataclasses import dataclass

from bot.web.placement import Placement

# The fewest commits that a view shows, the most that it magnifies the one before, and the belief that it must hold.
_CLOSEST = 24
_MAGNIFICATION = 30
_FOCUS_SHARE = 0.95


@dataclass(frozen=True)
class Window:
    """The positions from `first` to `last`, both included."""

    first: int
    last: int

    def __len__(self) -> int:
        return self.last - self.first + 1

    def __contains__(self, position: int) -> bool:
        return self.first <= position <= self.last

    def x(self, position: float) -> float:
        """The middle of a commit's cell, in percent of the width."""
        return round(100 * (position - self.first + 0.5) / len(self), 3)

    def span(self, first: int, last: int) -> tuple[float, float]:
        """The left edge and the width of some commits' cells, in percent."""
        first, last = max(first, self.first), min(last, self.last)
        return self.x(first - 0.5), round(100 * (last - first + 1) / len(self), 3)


def windows(placement: Placement) -> list[Window]:
    """The whole line, then closer views for as long as each is at most half as long as the one before."""
    views = [Window(0, placement.line.size)]
    if focus := _focus(placement):
        while 2 * (size := max(_CLOSEST, len(views[-1]) // _MAGNIFICATION, len(focus) + 4)) <= len(views[-1]):
            views.append(_around(focus, size, views[-1]))
    return views


def _around(focus: Window, size: int, outer: Window) -> Window:
    first = min(max((focus.first + focus.last - size + 1) // 2, outer.first), outer.last - size + 1)
    return Window(first, first + size - 1)


def _focus(placement: Placement) -> Window | None:
    if placement.answer is not None:
        return Window(placement.answer, placement.answer)
    likely = _likeliest({} if placement.guessed else placement.belief) or placement.possible
    return Window(min(likely), max(likely)) if likely else None


def _likeliest(belief: dict[int, float]) -> list[int]:
    """The commits that hold nearly all of the belief, with all that tie with the last of them."""
    remaining, least = _FOCUS_SHARE * sum(belief.values()), 0.0
    for least in sorted(belief.values(), reverse=True):
        remaining -= least
        if remaining <= 0:
            break
    return [position for position, chance in belief.items() if chance >= least and chance > 0]
