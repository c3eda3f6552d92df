"""Seeded histories whose truth is known, and how an answer about one is scored."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from bot.search import Outcome


@dataclass(frozen=True)
class History:
    size: int
    culprit: int | None
    seed: int = 0
    bad_rate: float = 1.0
    good_rate: float = 0.0
    """With no culprit, the rate everywhere."""
    broken: frozenset[int] = frozenset()
    broken_exit: int = 125
    """What a script that does not tell failures apart would exit with at a broken commit."""
    prior: Sequence[float] | None = None
    """What a log suggests. With none, there is no log."""

    def run(self, position: int, attempt: int) -> Outcome:
        """Every tool gets the same result from the same attempt at a position."""
        if position in self.broken:
            return Outcome.SKIP
        rate = self.bad_rate if self.culprit is not None and position >= self.culprit else self.good_rate
        return Outcome.FAIL if random.Random(f"{self.seed} {position} {attempt}").random() < rate else Outcome.PASS

    def exit_code(self, position: int, attempt: int) -> int:
        return {Outcome.PASS: 0, Outcome.FAIL: 1, Outcome.SKIP: self.broken_exit}[self.run(position, attempt)]


@dataclass(frozen=True)
class Answer:
    kind: str
    """One of the kinds of a `Conclusion`, or "undecided"."""
    candidates: Sequence[int]
    builds: int
    runs: int
    rounds: int = 0

    def is_right(self, history: History) -> bool:
        if history.culprit is None:
            expected = {0.0: ["not_reproduced"], 1.0: ["already_broken"]}
            return self.kind in expected.get(history.good_rate, ["flaky", "already_broken"])
        hidden = self.kind == "range" and bool({history.culprit - 1, history.culprit} & history.broken)
        return (self.kind == "boundary" or hidden) and history.culprit in self.candidates

    def blames_wrongly(self, history: History) -> bool:
        return self.kind == "boundary" and history.culprit not in self.candidates


def deterministic(size: int, seed: int) -> History:
    return History(size, random.Random(f"culprit {seed}").randint(1, size), seed)


def pointing_at(size: int, suspect: int, weight: float = 0.9) -> list[float]:
    return [weight if position == suspect else (1 - weight) / (size - 1) for position in range(1, size + 1)]


def _misleading_log(history: History) -> History:
    innocent = [position for position in range(1, history.size + 1) if position != history.culprit]
    return replace(history, prior=pointing_at(history.size, random.Random(f"log {history.seed}").choice(innocent)))


def _broken_stretch(history: History, exit_code: int) -> History:
    start = random.Random(f"stretch {history.seed}").randint(1, history.size - 13)
    return replace(history, broken=frozenset(range(start, start + 13)), broken_exit=exit_code)


ROWS: dict[str, Callable[[History], History]] = {
    "Deterministic": lambda history: history,
    "Deterministic, the log points to an innocent commit": _misleading_log,
    "Bug shows in 70% of runs": lambda history: replace(history, bad_rate=0.7),
    "Bug shows in 30% of runs": lambda history: replace(history, bad_rate=0.3),
    "Good commits fail in 5% of runs": lambda history: replace(history, good_rate=0.05),
    "13 commits do not build": lambda history: _broken_stretch(history, 125),
    "13 commits fail another way": lambda history: _broken_stretch(history, 1),
    "Always passes": lambda history: replace(history, culprit=None),
    "Always fails": lambda history: replace(history, culprit=None, good_rate=1.0),
    "Fails 30% of runs everywhere": lambda history: replace(history, culprit=None, good_rate=0.3),
    "Fails 90% of runs everywhere": lambda history: replace(history, culprit=None, good_rate=0.9),
}
