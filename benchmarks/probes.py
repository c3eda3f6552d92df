"""Narrow trials beside `git bisect run` with a warm Bazel, on a generated workspace: `python -m benchmarks.probes`.

It needs g++ and the Bazel that `.ci/install` installs.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import median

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


def compare(workspace: Workspace, kind: str, folder: Path) -> dict[str, Cost]:
    commits, log = workspace.write(folder / "xla.git", kind), folder / "failure.log"
    _run("git", "clone", "--quiet", "xla.git", "work", cwd=folder)
    failing = f"bazel --batch --output_user_root={folder}/ci build --config=cuda //xla/lib{workspace.library}:lib"
    log.write_text(_run("sh", "-c", failing, cwd=folder / "work").stderr)
    return {
        "`git bisect run`": git_bisect(folder, commits, workspace.culprit, kind),
        "xla-bisect, with the log": xla_bisect(folder, commits, workspace.culprit, log),
        "xla-bisect, no log": xla_bisect(folder, commits, workspace.culprit, None),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--kinds", nargs="+", choices=("analysis", "compile"), default=("analysis", "compile"))
    given = parser.parse_args()
    workspace = Workspace(given.seed)
    shares = (
        f"{workspace.invalidated(step):.0%} at {step} (XLA: {real:.0%})" for step, real in XLA_INVALIDATES.items()
    )
    print(f"The culprit is commit {workspace.culprit} of {COMMITS}. Recompiled by distance: {', '.join(shares)}.\n")
    print("| Break | Tool | Right | Trials | Actions | CPU seconds |\n" + "| --- " * 6 + "|")
    for kind in given.kinds:
        with tempfile.TemporaryDirectory() as name:
            (program := Path(name, "bin", "bazel")).parent.mkdir()
            program.write_text(launcher(BAZEL))
            program.chmod(0o755)
            os.environ["PATH"] = f"{program.parent}:{os.environ['PATH']}"
            costs = compare(workspace, kind, Path(name))
            peer = next(iter(costs.values()))
            for tool, cost in costs.items():
                actions = f"{cost.actions} ({cost.actions / max(peer.actions, 1):.0%})"
                seconds = f"{cost.seconds:.1f} ({cost.seconds / peer.seconds:.0%})"
                print(
                    f"| {kind} | {tool} | {'yes' if cost.right else 'no'} | {cost.trials} | {actions} | {seconds} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
