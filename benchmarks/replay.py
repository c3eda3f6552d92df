"""Replay real failures on a clone of XLA's history, through `xla-bisect run`, `git bisect run` and git-bayesect.

The history and the logs are real; the builds are not. A replayed build prints the case's log and exits 1 where the
commit contains the culprit, and exits 0 elsewhere.

Usage: python -m benchmarks.replay CASES CLONE [--no-peers | --search-only]
CASES holds one folder for each case, with `log.txt` and a `case.json` that gives `culprit`, `good` and `bad`. It may
also give the failure's `kind`, and `clues` with the fields of `RunClues`, which `--search-only` and the timing use.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from statistics import mean, median

from benchmarks.farm import Farm
from benchmarks.histories import History
from bot.suspects import RunClues, rank
from workers.diagnosis import read_target
from workers.git.repository import Repository

TIMED_COMMITS = 1200
BUILD_KINDS = ("analysis", "compile", "link", "patch")
SHORT_LIST = 20


@dataclass(frozen=True)
class Case:
    name: str
    log: Path
    culprit: str | None
    good: str
    bad: str
    kind: str = ""
    clues: RunClues | None = None

    @property
    def group(self) -> str:
        kind = self.kind or read_target(self.log).key.kind
        return "Build failures" if kind in BUILD_KINDS else "Run-time failures"


@dataclass(frozen=True)
class Build:
    commit: str
    start: float
    end: float


@dataclass(frozen=True)
class Outcome:
    right: bool
    builds: list[Build]

    @property
    def commits(self) -> int:
        """How many distinct commits were built. A proof builds one of them twice."""
        return len({build.commit for build in self.builds})


def _read_case(path: Path) -> Case:
    case, folder = json.loads(path.read_text()), path.parent
    clues = RunClues(**case["clues"]) if "clues" in case else None
    return Case(
        folder.name, folder / "log.txt", case["culprit"], case["good"], case["bad"], case.get("kind", ""), clues
    )


def read_cases(folder: Path) -> list[Case]:
    return [_read_case(path) for path in sorted(folder.glob("*/case.json"))]


def output(*command: str | Path, cwd: Path | None = None) -> str:
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, errors="replace")
    if done.returncode not in (0, 1):
        sys.exit(f"{' '.join(map(str, command))} failed: {done.stderr}")
    return done.stdout


def xla_bisect(case: Case, clone: Path, scratch: Path, build: Path) -> bool:
    options = ["--upstream", str(clone), "--good", case.good, "--bad", case.bad, "--log", str(case.log), "--json"]
    options += ["--state", str(scratch / "state"), "--build", f"sh {shlex.quote(str(build))}"]
    result = json.loads(output(sys.executable, "-m", "bot", "run", *options))
    return bool(result["verdict"] == "culprit" and result["commit"] == case.culprit)


def checkout(clone: Path, scratch: Path, commit: str) -> Path:
    work = scratch / "work"
    output("git", "clone", "--quiet", "--shared", "--no-checkout", clone, work)
    output("git", "checkout", "--quiet", "--force", commit, cwd=work)
    return work


def git_bisect(case: Case, clone: Path, scratch: Path, build: Path) -> bool:
    """It takes both ends on trust, so they are built first, as a person must."""
    work = scratch / "work"
    output("git", "clone", "--quiet", "--shared", "--bare", clone, work)
    for end in (case.good, case.bad):
        output("env", f"XLA_COMMIT={end}", "sh", build)
    output("git", "bisect", "start", "--no-checkout", "--first-parent", case.bad, case.good, cwd=work)
    step = f"XLA_COMMIT=$(git rev-parse BISECT_HEAD) sh {shlex.quote(str(build))}"
    return f"{case.culprit} is the first bad commit" in output("git", "bisect", "run", "sh", "-c", step, cwd=work)


def git_bayesect(case: Case, clone: Path, scratch: Path, build: Path) -> bool:
    work, command = checkout(clone, scratch, case.bad), Path(sys.executable).with_name("git-bayesect")
    output(command, "start", "--old", case.good, "--new", case.bad, cwd=work)
    answer = output(command, "run", "sh", build, cwd=work).partition("Bisection converged")[2]
    named = re.search(r"\b[0-9a-f]{8,40}\b", answer)
    return bool(named and case.culprit and case.culprit.startswith(named[0]))


Tool = Callable[[Case, Path, Path, Path], bool]
TOOLS: dict[str, Tool] = {"xla-bisect": xla_bisect, "git bisect": git_bisect, "git-bayesect": git_bayesect}


def replay(tool: Tool, case: Case, clone: Path) -> Outcome:
    """Builds are counted by the build itself, the same way for every tool."""
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        build, record = scratch / "build.sh", scratch / "builds"
        record.touch()
        build.write_text(
            # Files that a partial clone lacks look edited, and would stop the peers' next checkout.
            '[ -n "$XLA_COMMIT" ] || git ls-files -z --modified | xargs -0 rm -f\n'
            "commit=${XLA_COMMIT:-$(git rev-parse HEAD)} start=$(date +%s.%N) status=0\n"
            f"if git --git-dir={shlex.quote(str(clone))} merge-base --is-ancestor {case.culprit} $commit; then\n"
            f"  cat {shlex.quote(str(case.log))}; status=1\nfi\n"
            f"echo $commit $start $(date +%s.%N) >> {shlex.quote(str(record))}; exit $status\n"
        )
        right = tool(case, clone, scratch, build)
        rows = map(str.split, record.read_text().splitlines())
        return Outcome(right, [Build(commit, float(start), float(end)) for commit, start, end in rows])


def timed(action: Callable[..., object], *arguments: object, **options: object) -> float:
    start = time.perf_counter()
    action(*arguments, **options)
    return time.perf_counter() - start


def cpu_seconds(action: Callable[..., object], *arguments: object, **options: object) -> float:
    """Those of child processes too. Unlike the clock, they hardly depend on what else the machine does."""
    start = sum(os.times()[:4])
    action(*arguments, **options)
    return sum(os.times()[:4]) - start


def overheads(outcome: Outcome, clone: Path) -> list[tuple[float, float]]:
    """The time from one build's end to the next one's start, beside a bare checkout between the same commits."""
    with tempfile.TemporaryDirectory() as folder:
        work = checkout(clone, Path(folder), outcome.builds[0].commit)
        return [
            (after.start - before.end, timed(output, "git", "checkout", "--quiet", "--force", after.commit, cwd=work))
            for before, after in pairwise(outcome.builds)
        ]


def ranking_times(case: Case, repository: Repository) -> tuple[float, float]:
    good = repository.resolve(f"{case.bad}~{TIMED_COMMITS}")
    log = ["git", f"--git-dir={repository.git_dir}", "log", "-p", f"{good}..{case.bad}"]
    bare = cpu_seconds(subprocess.run, log, stdout=subprocess.DEVNULL, check=True)
    return cpu_seconds(rank, repository, good, case.bad, read_target(case.log), case.clues), bare


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def search(case: Case, repository: Repository, clues: RunClues | None) -> tuple[int, int]:
    """The culprit's rank, after all that tie with it, and how many commits the search alone then builds."""
    prior = rank(repository, case.good, case.bad, read_target(case.log), clues).prior
    at = int(repository.run("rev-list", "--first-parent", "--count", f"{case.good}..{case.culprit}"))
    farm = Farm(History(len(prior), at, prior=prior), repeatable=False)
    farm.search()
    return sum(chance >= prior[at - 1] for chance in prior), len(set(farm.built))


def print_searches(cases: list[Case], repository: Repository) -> None:
    print_row("Case", "Clues", "Culprit's rank", "Commits built")
    print_row(*["---"] * 4)
    groups: dict[tuple[str, str], list[tuple[int, int]]] = defaultdict(list)
    for case in cases:
        given = {"the log": None} | ({"the log and more": case.clues} if case.clues else {})
        for label, clues in given.items():
            groups[case.group, label].append(search(case, repository, clues))
            print_row(case.name, label, *groups[case.group, label][-1])
    for (group, label), results in sorted(groups.items()):
        places, built = zip(*results, strict=True)
        leading = f"first in {places.count(1)}, in the top {SHORT_LIST} in {sum(p <= SHORT_LIST for p in places)}"
        print_row(f"{group}, {len(results)}", label, leading, f"mean {mean(built):.1f}")


def _summary(done: list[Outcome]) -> str:
    commits, builds = [outcome.commits for outcome in done], [len(outcome.builds) for outcome in done]
    right = sum(outcome.right for outcome in done)
    return (
        f"{right} right; mean {mean(commits):.1f} / {mean(builds):.1f}; median {median(commits):g} / {median(builds):g}"
    )


def print_builds(cases: list[Case], repository: Repository, tools: dict[str, Tool]) -> list[tuple[float, float]]:
    print("Each cell: distinct commits built / builds\n")
    print_row("Case", "Commits", "Culprit's rank", *tools)
    print_row(*["---"] * (3 + len(tools)))
    groups: dict[str, list[list[Outcome]]] = defaultdict(list)
    gaps = []
    for case in cases:
        ranking = rank(repository, case.good, case.bad, read_target(case.log))
        place = next((index for index, s in enumerate(ranking.suspects, 1) if s.commit == case.culprit), "none")
        outcomes = {tool: replay(tool, case, repository.git_dir) for tool in tools.values()}
        groups[case.group].append(list(outcomes.values()))
        gaps += overheads(outcomes[xla_bisect], repository.git_dir)
        counts = (f"{o.commits} / {len(o.builds)}{'' if o.right else ', wrong'}" for o in outcomes.values())
        print_row(case.name, len(ranking.prior), place, *counts)
    for group, rows in sorted(groups.items()):
        print_row(f"{group}, {len(rows)}", "", "", *(_summary(list(done)) for done in zip(*rows, strict=True)))
    return gaps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path)
    parser.add_argument("clone", type=Path)
    parser.add_argument("--no-peers", action="store_true", help="run only xla-bisect, and skip the ranking's timing")
    parser.add_argument("--search-only", action="store_true", help="give the ranking to the search, with no checkout")
    options = parser.parse_args()
    cases, repository = read_cases(options.cases.resolve()), Repository.open(options.clone)
    blamed = [case for case in cases if case.culprit]
    if options.search_only:
        print_searches(blamed, repository)
        return
    gaps = print_builds(blamed, repository, {"xla-bisect": xla_bisect} if options.no_peers else TOOLS)
    faults = [case for case in cases if read_target(case.log).infrastructure]
    print(
        f"\nDiagnosed as infrastructure: {sum(not case.culprit for case in faults)} of the {len(cases) - len(blamed)} "
        f"cases with no culprit, and {sum(bool(case.culprit) for case in faults)} of the others."
    )
    own, bare = (mean(times) for times in zip(*gaps, strict=True))
    print(f"Between two builds: {own:.2f} s, against {bare:.2f} s for a bare checkout (means of {len(gaps)}).")
    if not options.no_peers:
        times = [ranking_times(case, repository) for case in blamed]
        ratios = [ranking / log for ranking, log in times]
        print(
            f"Ranking {TIMED_COMMITS:,} commits: median {median(ranking for ranking, _ in times):.1f} CPU s; against "
            f"`git log -p`, median {median(ratios):.2f} times and at worst {max(ratios):.2f}."
        )


if __name__ == "__main__":
    main()
