"""Where a hunt ends. A boundary holds no commit to report: only its proof can name one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from bot.inquiry.hunting.track import Track
from bot.record.verdict import Evidence, Slowdown, Verdict

BoundaryKind = Literal["step", "range", "not_reproduced", "already_broken", "flaky"]


@dataclass(frozen=True)
class Boundary:
    track: Track
    kind: BoundaryKind
    """A `step` lies between two neighbours, and a `range` somewhere among several positions."""
    positions: Sequence[int]
    good: Evidence | None
    bad: Evidence | None
    confidence: float | None = None
    slowdown: Slowdown | None = None
    smaller: tuple["Boundary", ...] = ()
    """For a metric, the other steps for the worse."""
    differences: tuple[str, ...] = ()
    """What else differs between the two sides of a step, and could not be made the same."""

    @classmethod
    def on(cls, track: Track, kind: BoundaryKind, positions: Sequence[int] = ()) -> "Boundary":
        """With the evidence on either side of the positions, or that of the track's ends if there are none."""
        good, bad = (positions[0] - 1, positions[-1]) if positions else (track.start, track.end)
        return cls(track, kind, positions, track.evidence(good), track.evidence(bad))

    @property
    def step(self) -> int | None:
        return self.positions[0] if self.kind == "step" else None

    @property
    def sides(self) -> tuple[Evidence, Evidence] | None:
        """The side that was seen to pass and the one that was seen to be worse, if the boundary lies between such."""
        good, bad = self.good, self.bad
        if self.positions and good and bad and good.passes and (bad.failures or self.slowdown):
            return good, bad
        return None

    def unproven(self, reason: str | None = None) -> Verdict:
        """All that can be said with no proof."""
        line = self.track.line
        sides = (self.good, self.bad) if self.kind == "already_broken" else (self.bad, self.good)
        shown = next((side.failure for side in sides if side and side.failures), None)
        return Verdict(
            kind="range" if self.kind == "step" else self.kind,
            repository=line.repository,
            url=line.url,
            candidates=tuple(line.change_at(position).sha for position in self.positions),
            failure=shown or next(iter(self.track.target.failures), None),
            good_side=self.good,
            bad_side=self.bad,
            confidence=self.confidence,
            slowdown=self.slowdown,
            differences=self.differences,
            reason=reason,
        )
