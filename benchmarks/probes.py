"""Narrow trials beside `git bisect run` with a warm Bazel, on a generated workspace: `python -m benchmarks.probes`.

It needs g++ and the Bazel that `.ci/install` installs.
"""

import argparse
import compileall
import json
import os
import random
import subprocess
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import mean, median

import psutil

from demo.history import History
from tests.bazel.builder import BAZEL, launcher
from tests.bazel.workspaces import XLA
from workers.run.bazel import assess

LIBRARIES, SOURCES_EACH, COMMITS = 30, 10, 281
PLUGIN = "//xla/pjrt/c:pjrt_c_api_gpu_plugin.so"
# Chosen so that a step along the history invalidates about as much as one along XLA's, which `main` prints.
HEADERS, COMMITS_PER_HEADER_CHANGE, NEVER_INVALIDATED, SHARE_PER_HEADER = 8, 12, 0.27, 0.38
XLA_INVALIDATES = {6: 0.05, 11: 0.21, 23: 0.57, 180: 0.73}
PEER = "`git bisect run`"
_PUBLIC = 'visibility = ["//visibility:public"]'
SOURCES = [f"xla/lib{library}/part{library}_{part}.cc" for library in range(LIBRARIES) for part in range(SOURCES_EACH)]


@dataclass(frozen=True)
class Cost:
    right: bool
    trials: int
    actions: int
    seconds: float


class Workspace:
    """A plugin of 300 C++ files. Each commit edits one, and some edit a header that a third of them include."""

    def __init__(self, seed: int) -> None:
        rng = random.Random(seed)
        stable = set(rng.sample(SOURCES, int(NEVER_INVALIDATED * len(SOURCES))))
        self._includes = {
            source: [header for header in range(HEADERS) if source not in stable and rng.random() < SHARE_PER_HEADER]
            for source in SOURCES
        }
        self.culprit, self.library = rng.randint(1, COMMITS), rng.randrange(LIBRARIES)
        self._broken = SOURCES[self.library * SOURCES_EACH]
        editable = [source for source in SOURCES if source not in stable and source != self._broken]
        self._edits = {number: rng.choice(editable) for number in range(1, COMMITS + 1)}
        self._header_edits = {n: rng.randrange(HEADERS) for n in range(1, COMMITS + 1, COMMITS_PER_HEADER_CHANGE)}

    def invalidated(self, distance: int) -> float:
        """The median share of the sources that a step of so many commits recompiles."""

        def share(step: range) -> float:
            headers = {self._header_edits[number] for number in step if number in self._header_edits}
            edited = {self._edits[number] for number in step}
            return sum(s in edited or bool(headers & set(self._includes[s])) for s in SOURCES) / len(SOURCES)

        return median(share(range(start, start + distance)) for start in range(1, COMMITS - distance))

    def write(self, path: Path, kind: str) -> list[str]:
        history = History(path).add("Start", self._start())
        for number, source in self._edits.items():
            files = {source: self._source(source, str(number))}
            if (header := self._header_edits.get(number)) is not None:
                files[f"xla/base/header{header}.h"] = f"constexpr int kVersion{header} = {number};\n"
            if number == self.culprit and kind == "compile":
                files[self._broken] = self._source(self._broken, "kTileSize")
            elif number == self.culprit:
                files[f"xla/lib{self.library}/BUILD"] = _library("//xla/base:cuda_headers")
            history.add(f"Change {number}", files)
        return history.write()

    def _start(self) -> dict[str, str]:
        libraries = [f"//xla/lib{library}:lib" for library in range(LIBRARIES)]
        return {
            **XLA,
            **{source: self._source(source, "0") for source in SOURCES},
            **{f"xla/lib{library}/BUILD": _library("//xla/base:headers") for library in range(LIBRARIES)},
            **{f"xla/base/header{header}.h": "" for header in range(HEADERS)},
            "xla/base/BUILD": f'cc_library(name = "headers", hdrs = glob(["*.h"]), {_PUBLIC})',
            "xla/pjrt/c/BUILD": f'cc_binary(name = "{PLUGIN.partition(":")[2]}", srcs = ["plugin.c"], '
            f"linkshared = True, deps = {json.dumps(libraries)})",
        }

    def _source(self, source: str, value: str) -> str:
        """It takes about half a second to compile, where one of XLA's takes several."""
        includes = "".join(f'#include "xla/base/header{header}.h"\n' for header in self._includes[source])
        body = f'std::map<std::string, int> sizes{{{{"tile", {value}}}}}; return sizes.size();'
        return f"#include <map>\n#include <string>\n{includes}int {Path(source).stem}() {{ {body} }}\n"


def _library(dependency: str) -> str:
    return f'cc_library(name = "lib", srcs = glob(["*.cc"]), deps = ["{dependency}"], {_PUBLIC})'


def _run(*command: str | Path, cwd: Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)


def cpu_seconds() -> float:
    """Of the whole machine, which must be idle otherwise: a Bazel server is nobody's child."""
    used = psutil.cpu_times()
    return float(used.user + used.system)


def xla_bisect(folder: Path, commits: list[str], culprit: int, log: Path | None) -> Cost:
    (config := folder / "config.toml").write_text('[repos."example/xla"]\npreset = "xla"\nexecutor = "local"\n')
    options: list[str | Path] = ["--upstream", folder / "xla.git", "--good", commits[0], "--bad", commits[-1]]
    options += ["--config", config, "--state", tempfile.mkdtemp(dir=folder), "--json"]
    options += ["--log", log] if log else []
    started = cpu_seconds()
    answer = json.loads(_run(sys.executable, "-m", "bot", "run", *options, cwd=Path.cwd()).stdout)
    actions = sum(trial["actions"] or 0 for trial in answer["trials"])
    return Cost(answer["commit"] == commits[culprit], answer["builds"], actions, cpu_seconds() - started)


def git_bisect(folder: Path, commits: list[str], culprit: int, kind: str) -> Cost:
    """It takes both ends on trust, keeps one Bazel server, and only analyses where that is enough."""
    work, reports, bazel = folder / "work", folder / "reports", f"bazel --output_user_root={folder}/peer"
    # The events only serve to count actions, and take time to write.
    options = "--nobuild" if kind == "analysis" else f"--build_event_json_file=$(mktemp -d -p {reports})/build.json"
    reports.mkdir()
    started = cpu_seconds()
    try:
        _run("git", "bisect", "start", commits[-1], commits[0], cwd=work)
        done = _run("git", "bisect", "run", "sh", "-c", f"{bazel} build --config=cuda {options} {PLUGIN}", cwd=work)
        seconds = cpu_seconds() - started
    finally:
        _run("sh", "-c", f"{bazel} shutdown", cwd=work)
    actions = [assess(report, 0).actions or 0 for report in reports.iterdir()]
    right = f"{commits[culprit]} is the first bad commit" in done.stdout
    return Cost(right, done.stdout.count("running "), sum(actions), seconds)


def compare(seed: int, kind: str, folder: Path) -> dict[str, Cost]:
    workspace = Workspace(seed)
    commits, log = workspace.write(folder / "xla.git", kind), folder / "failure.log"
    _run("git", "clone", "--quiet", "xla.git", "work", cwd=folder)
    failing = f"bazel --batch --output_user_root={folder}/ci build --config=cuda //xla/lib{workspace.library}:lib"
    log.write_text(_run("sh", "-c", failing, cwd=folder / "work").stderr)
    tools = {
        PEER: partial(git_bisect, kind=kind),
        "xla-bisect, with the log": partial(xla_bisect, log=log),
        "xla-bisect, no log": partial(xla_bisect, log=None),
    }
    # They take turns at going first, since a shared machine's speed drifts.
    order = reversed(tools) if seed % 2 else tools
    costs = {name: tools[name](folder, commits, workspace.culprit) for name in order}
    return {name: costs[name] for name in tools}


def print_means(kind: str, costs: dict[str, list[Cost]]) -> None:
    peers_actions, peers_seconds = mean(c.actions for c in costs[PEER]), mean(c.seconds for c in costs[PEER])
    for tool, runs in costs.items():
        actions, seconds = mean(run.actions for run in runs), mean(run.seconds for run in runs)
        cells = (
            f"{sum(run.right for run in runs)} of {len(runs)}",
            f"{mean(run.trials for run in runs):.1f}",
            f"{actions:.0f} ({actions / max(peers_actions, 1):.0%})",
            f"{seconds:.1f} ({seconds / peers_seconds:.0%})",
        )
        print(f"| {kind} | {tool} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, nargs="+", default=[0], help="with several, the figures are means")
    parser.add_argument("--kinds", nargs="+", choices=("analysis", "compile"), default=("analysis", "compile"))
    given = parser.parse_args()
    first = Workspace(given.seed[0])
    shares = (f"{first.invalidated(step):.0%} at {step} (XLA: {real:.0%})" for step, real in XLA_INVALIDATES.items())
    print(f"{COMMITS} commits. Recompiled by distance: {', '.join(shares)}.\n")
    print("| Break | Tool | Right | Trials | Actions | CPU seconds |\n" + "| --- " * 6 + "|")
    # An installed package has its bytecode, and a checkout may not.
    for package in ("bot", "workers"):
        compileall.compile_dir(package, quiet=1)
    with tempfile.TemporaryDirectory() as programs:
        (program := Path(programs, "bazel")).write_text(launcher(BAZEL))
        program.chmod(0o755)
        os.environ["PATH"] = f"{programs}:{os.environ['PATH']}"
        for kind in given.kinds:
            costs = defaultdict(list)
            for seed in given.seed:
                with tempfile.TemporaryDirectory() as folder:
                    for tool, cost in compare(seed, kind, Path(folder)).items():
                        costs[tool].append(cost)
            print_means(kind, costs)


if __name__ == "__main__":
    main()
