"""Replay a program on the bad release and on a reference, and say how they differ."""

from __future__ import annotations

import math
import os
import pickle
import re
import signal
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from . import running
from .program import Block, written

Result = dict[str, Any]
FIRST_SECONDS = 60
# Harmless outputs were seen to differ by 6e-8 of their largest value, and those of real faults by 0.08.
_WRONG, _WRONG_IN_HALF_PRECISION, _CLEARLY_WRONG = 1e-3, 0.05, 0.01
# A ratio below the clear one may be noise, so it is measured again, more often.
_LEAST_RATIO, _CLEAR_RATIO, _LARGEST_THRESHOLD = 1.6, 3, 6
# For each measure, the least difference that counts.
_LEAST = {"run": 0.02, "compile": 0.5, "memory": 1 << 20}


@dataclass(frozen=True)
class Case:
    """A program, with the inputs of its calls."""

    main: Block
    calls: list[list[bytes]]
    options: list[Any]
    flags: str
    original: str
    """The text that jax gave, in which calls are not yet inlined. It is replayed only `as_given`."""
    as_given: bool = False


class Server:
    def __init__(self, python: str, flags: str = "") -> None:
        command, self._flags, self.replays = [python, "-m", f"{__package__}.server"], flags, 0
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def replay(
        self, case: Case, seconds: float, times: int = 1, switches: Sequence[str] = ("",), patience: float = 0
    ) -> list[Result]:
        """One result for each of the switches, which run at the same time. `patience` limits the calls' CPU time."""
        assert self._process.stdin and self._process.stdout
        text = case.original if case.as_given else written(case.main)
        request = {"text": text, "types": [value.type for value in case.main.arguments], "times": times}
        request |= {"calls": case.calls, "options": case.options, "seconds": math.ceil(seconds), "patience": patience}
        requests = [request | {"flags": f"{case.flags} {self._flags} {each}".strip()} for each in switches]
        pickle.dump(requests, self._process.stdin)
        self._process.stdin.flush()
        self.replays += len(requests)
        return list(pickle.load(self._process.stdout))


@dataclass(frozen=True)
class Fault:
    """How the bad release differs from the reference."""

    kind: str
    """`crash`, `wrong`, or a key of `_LEAST`."""
    size: float
    """The relative error, or the ratio."""
    ending: str = ""
    """For a crash: its signal, and the words of its error."""
    seconds: float = FIRST_SECONDS
    """How long a replay may take."""

    @property
    def times(self) -> int:
        return 1 if self.kind != "run" else 5 if self.is_slight else 2

    @property
    def is_slight(self) -> bool:
        return self.kind in ("run", "compile") and self.size < _CLEAR_RATIO

    @property
    def threshold(self) -> float:
        if self.kind == "wrong":
            return min(self.size / 10, _CLEARLY_WRONG)
        return min(max(self.size / 2, math.sqrt(self.size), _LEAST_RATIO), _LARGEST_THRESHOLD)

    def patience(self, good: Result) -> float:
        """The CPU time after which a program is surely too slow, so that its end need not be waited for. 0 for none."""
        return 0.25 + 2 * self.threshold * float(good["busy"]) if self.kind == "run" and "busy" in good else 0

    def shows(self, main: Block, bad: Result, good: Result) -> bool:
        if "outputs" not in good:
            return False
        if self.kind == "crash":
            return ending(bad) == self.ending
        if self.kind == "wrong":
            return "outputs" in bad and max(errors(main, bad, good), default=0) > self.threshold
        return _ratio(self.kind, bad, good, self.seconds) > self.threshold

    def is_cured(self, main: Block, switched: Result, good: Result) -> bool:
        return "outputs" in switched and not replace(self, size=min(self.size, _LARGEST_THRESHOLD)).shows(
            main, switched, good
        )


def ending(result: Result) -> str:
    """What identifies a crash: a smaller program may crash with other numbers and names of instructions."""
    if "outputs" in result:
        return ""
    lines = [line for line in result["said"].splitlines() if re.search(r"rror|RROR|fail|^F\d", line)]
    words = re.findall(r"(?<![\w%./-])[A-Za-z_]{3,}(?![\w.-]*\d)", "".join(lines[:1]))
    return f"{result['signal']} {' '.join(words[:10])}"


def arrays(main: Block, outputs: list[bytes]) -> list[Any]:
    return [running.from_bytes(content, value.type) for content, value in zip(outputs, main.returned)]


def difference(bad: Any, good: Any) -> Any:
    """For each element, as a share of the largest value. Where only one is not finite, it is 1."""
    bad, good = (np.asarray(each).astype("complex128").ravel() for each in (bad, good))
    finite = np.isfinite(bad) & np.isfinite(good)
    same = (bad == good) | (np.isnan(bad) & np.isnan(good))
    largest = max(np.abs(bad[finite]).max(initial=0), np.abs(good[finite]).max(initial=0)) or 1
    with np.errstate(all="ignore"):
        return np.where(same, 0, np.where(finite, np.abs(bad - good) / largest, 1))


def errors(main: Block, bad: Result, good: Result) -> list[float]:
    """For each output, the largest difference in any call."""
    calls = [zip(arrays(main, ours), arrays(main, theirs)) for ours, theirs in zip(bad["outputs"], good["outputs"])]
    by_call = [[float(difference(*pair).max(initial=0)) for pair in call] for call in calls]
    return [max(column) for column in zip(*by_call)]


def _ratio(measure: str, bad: Result, good: Result, limit: float) -> float:
    hung = bad.get("signal") in (signal.SIGALRM, signal.SIGPROF) and measure == "run"
    worse = limit if hung else bad.get(measure, 0)
    return float(worse / max(good[measure], 1e-3)) if worse - good[measure] > _LEAST[measure] else 1.0


def faults(main: Block, bad: Result, good: Result) -> list[Fault]:
    """Every way in which the results differ. A difference no larger than rounding has the kind `tiny`."""
    if "outputs" not in good:
        return []
    limit = 3 + 3 * max(each.get("compile", 0) + 2 * each.get("run", 0) for each in (bad, good))
    if "outputs" not in bad and bad["signal"] != signal.SIGALRM:
        return [Fault("crash", math.inf, ending(bad), 3 * limit)]
    ratios = {measure: _ratio(measure, bad, good, FIRST_SECONDS) for measure in _LEAST}
    found = [Fault(measure, ratio, seconds=limit) for measure, ratio in ratios.items() if ratio > _LEAST_RATIO]
    for error, value in zip(errors(main, bad, good), main.returned) if "outputs" in bad else ():
        harmless = _WRONG_IN_HALF_PRECISION if re.search(r"f(?:16|8E\w+)>", value.type) else _WRONG
        if error:
            found.append(Fault("wrong" if error > harmless else "tiny", error, seconds=limit))
    return found


def idle_cores() -> int:
    return max(1, min(8, len(os.sched_getaffinity(0)) - int(os.getloadavg()[0]) + 1))
