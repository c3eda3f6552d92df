"""`git bisect run` and git-bayesect on the simulated histories."""

import re
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np
from git_bayesect import Bisector

from benchmarks.histories import Answer, History

BAYESECT_CONFIDENCE = 0.95
BAYESECT_MOST_RUNS = 500


class GitBisect:
    """Real git, on a repository of empty commits whose subjects are their positions."""

    def __init__(self, folder: Path, size: int) -> None:
        self._folder = folder
        self._git("init", "--quiet", "--initial-branch=main")
        commit = "commit refs/heads/main\ncommitter A <a@example.com> {0} +0000\ndata <<END\n{0}\nEND\n"
        self._git("fast-import", "--quiet", stdin="".join(map(commit.format, range(size + 1))))
        self._commits = self._git("rev-list", "--reverse", "main").split()

    def __call__(self, history: History) -> Answer:
        """Checks both ends first, as git itself takes them on trust."""
        if history.exit_code(history.size, 0) == 0:
            return Answer("not_reproduced", (), 1, 1)
        if history.exit_code(0, 0) != 0:
            return Answer("already_broken", (), 2, 2)
        cases = "".join(f"{commit}) exit {history.exit_code(at, 0)};;\n" for at, commit in enumerate(self._commits))
        script = f"echo probed\nread -r commit < .git/BISECT_HEAD\ncase $commit in\n{cases}esac\n"
        (self._folder / "probe.sh").write_text(script)
        self._git("bisect", "start", "--no-checkout", self._commits[-1], self._commits[0])
        output = self._git("bisect", "run", "sh", "probe.sh", check=False)
        self._git("bisect", "reset")
        builds = 2 + output.count("probed")
        if named := re.search(r"^(\w{40}) is the first .?bad.? commit", output, re.MULTILINE):
            return Answer("boundary", [self._commits.index(named[1])], builds, builds)
        possible = re.findall(r"^\w{40}$", output, re.MULTILINE)
        return Answer("range", sorted(map(self._commits.index, possible)), builds, builds)

    def _git(self, *arguments: str, stdin: str = "", check: bool = True) -> str:
        command = ["git", *arguments]
        return subprocess.run(
            command, cwd=self._folder, input=stdin, capture_output=True, text=True, check=check
        ).stdout


def bayesect(history: History) -> Answer:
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
