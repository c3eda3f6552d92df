"""`git bisect run` and git-bayesect on the simulated histories."""

import re
import subprocess
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
from git_bayesect import Bisector

from benchmarks.histories import Answer

BAYESECT_CONFIDENCE = 0.95
BAYESECT_MOST_RUNS = 500


class Probed(Protocol):
    """A history as a script's exit code shows it."""

    @property
    def size(self) -> int: ...
    @property
    def prior(self) -> Sequence[float] | None: ...
    def exit_code(self, position: int, attempt: int) -> int: ...


class GitBisect:
    """Real git, on a repository of empty commits whose subjects are their positions."""

    def __init__(self, folder: Path, size: int) -> None:
        self._folder = folder
        self._known: dict[tuple[str, ...], tuple[str, list[int]]] = {}
        self._git("init", "--quiet", "--initial-branch=main")
        commit = "commit refs/heads/main\ncommitter A <a@example.com> {0} +0000\ndata <<END\n{0}\nEND\n"
        self._git("fast-import", "--quiet", stdin="".join(map(commit.format, range(size + 1))))
        self._commits = self._git("rev-list", "--reverse", "main").split()

    def __call__(self, history: Probed) -> Answer:
        """The loop of `git bisect run`. Checks both ends first, as git itself takes them on trust."""
        if history.exit_code(history.size, 0) == 0:
            return Answer("not_reproduced", (), 1, 1)
        if history.exit_code(0, 0) != 0:
            return Answer("already_broken", (), 2, 2)
        said: tuple[str, ...] = ()
        while (step := self._after(said))[0] == "next":
            said += ({0: "good", 125: "skip"}.get(history.exit_code(step[1][0], 0), "bad"),)
        return Answer(step[0], step[1], 2 + len(said), 2 + len(said))

    def _after(self, said: tuple[str, ...]) -> tuple[str, list[int]]:
        """What git does after these answers. It always does the same, so it is asked only once."""
        if said not in self._known:
            output = self._git("bisect", "start", "--no-checkout", self._commits[-1], self._commits[0])
            for word in said:
                output = self._git("bisect", word, check=False)
            if named := re.search(r"^(\w{40}) is the first .?bad.? commit", output, re.MULTILINE):
                kind, commits = "boundary", [named[1]]
            elif possible := re.findall(r"^\w{40}$", output, re.MULTILINE):
                kind, commits = "range", possible
            else:
                kind, commits = "next", self._git("rev-parse", "BISECT_HEAD").split()
            self._git("bisect", "reset")
            self._known[said] = kind, sorted(map(self._commits.index, commits))
        return self._known[said]

    def _git(self, *arguments: str, stdin: str = "", check: bool = True) -> str:
        command = ["git", *arguments]
        return subprocess.run(
            command, cwd=self._folder, input=stdin, capture_output=True, text=True, check=check
        ).stdout


def bayesect(history: Probed) -> Answer:
    """The loop of `git bayesect run` with its defaults, around its own `Bisector`, which counts newest first."""
    weights = np.ones(history.size + 1)
    if history.prior is not None:
        weights = np.array([min(history.prior), *history.prior])[::-1].copy()
    bisector = Bisector(weights)
    attempts: Counter[int] = Counter()
    builds, held = 0, None
    for runs in range(1, BAYESECT_MOST_RUNS + 1):
        with np.errstate(divide="ignore", invalid="ignore"):
            index = bisector.select()
        position = history.size - index
        builds, held = builds + (position != held), position
        bisector.record(index, history.exit_code(position, attempts[position]) != 0)
        attempts[position] += 1
        if bisector.distribution.max() >= BAYESECT_CONFIDENCE:
            named = history.size - int(bisector.distribution.argmax())
            return Answer("boundary", [named], builds, runs) if named else Answer("already_broken", (), builds, runs)
    return Answer("undecided", (), builds, BAYESECT_MOST_RUNS)
