"""What each rule of the ranking is worth: `python -m benchmarks.ranking_rules CLONE CASES...`.

The cases are split by the culprit's date. A factor for each rule's weight is fitted on the earlier half, and
the later half says whether it holds, and what is lost without the rule. The measure is the bits that the search
still has to find: the mean of -log2 of the culprit's probability, which is about its number of builds.
"""

import argparse
import math
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from statistics import mean
from typing import Any
from unittest.mock import patch

from benchmarks.replay import Case, print_row, read_cases
from bot import suspects
from bot.suspects.evidence import Scoreboard
from workers.diagnosis import diagnose_text
from workers.git.repository import Repository

_FACTORS = (0.25, 0.5, 1, 2, 4)


@dataclass
class Recording:
    """All that the rules told the scoreboard about one case, to be replayed with other weights."""

    culprit: str
    made_with: tuple[Any, ...] = ()
    clues: list[tuple[str, tuple[Any, ...], dict[str, Any]]] = field(default_factory=list)

    def bits(self, factors: Mapping[str, float]) -> float:
        board = Scoreboard(*self.made_with)
        for rule, (family, weight, fits), options in self.clues:
            if factor := factors.get(rule, 1):
                board.add(family, weight * factor, fits, **options)
        return -math.log2(board.ranking(0).prior[self.made_with[0].index(self.culprit)])


def record(case: Case, repository: Repository) -> Recording:
    recording = Recording(case.culprit or "")

    class Recorder(Scoreboard):
        def __init__(self, *arguments: Any) -> None:
            super().__init__(*arguments)
            recording.made_with = arguments

        def add(self, *arguments: Any, **options: Any) -> None:
            caller = sys._getframe(1)
            if arguments[2]:
                recording.clues.append((f"{caller.f_code.co_name}:{caller.f_lineno}", arguments, options))

    with patch.object(suspects, "Scoreboard", Recorder):
        diagnosis = diagnose_text(case.log.read_text(errors="replace"))
        suspects.rank(repository, case.good, case.bad, diagnosis, case.clues)
    return recording


def _bits(recordings: list[Recording], factors: Mapping[str, float]) -> float:
    return mean(recording.bits(factors) for recording in recordings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path)
    parser.add_argument("cases", type=Path, nargs="+")
    options = parser.parse_args()
    repository = Repository.open(options.clone)
    cases = [case for folder in options.cases for case in read_cases(folder) if case.culprit]
    cases.sort(key=lambda case: repository.describe(case.culprit or "").date)
    recordings = [record(case, repository) for case in cases]
    earlier, later = recordings[: len(cases) // 2], recordings[len(cases) // 2 :]
    rules = sorted({rule for recording in recordings for rule, _, _ in recording.clues})
    fitted: dict[str, float] = {}
    for rule in rules:
        fitted[rule] = min(
            _FACTORS, key=lambda factor: (round(_bits(earlier, fitted | {rule: factor}), 2), abs(factor - 1))
        )
    print(f"{len(earlier)} earlier cases: {_bits(earlier, {}):.2f} bits, and {_bits(earlier, fitted):.2f} once fitted")
    print(f"{len(later)} later cases: {_bits(later, {}):.2f} bits, and {_bits(later, fitted):.2f} with that fit\n")
    print_row("Rule", "Later cases that it speaks in", "Fitted factor", "Bits lost without it: earlier", "Later")
    print_row(*["---"] * 5)
    for rule in rules:
        speaks = sum(any(name == rule for name, _, _ in recording.clues) for recording in later)
        lost = (f"{_bits(half, {rule: 0}) - _bits(half, {}):+.3f}" for half in (earlier, later))
        print_row(rule, speaks, fitted[rule], *lost)


if __name__ == "__main__":
    main()
