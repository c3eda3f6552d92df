"""Run `xla-bisect triage` on real regressions with real wheels, and compare with what is known of each.

    python -m benchmarks.triage CASES --consumer JAX --upstream XLA --state DIR [NAME...]

Each folder of CASES has a `repro.py`, and a `case.json` with the `good`, `bad` and `fixed` releases and the `culprit`.
With --wider each end lies three releases further out. --command runs another version, to compare with.
With --replay, the triages that DIR holds go on as `run` would, with builds that only check a commit's ancestry.
"""

import argparse
import json
import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from packaging.version import Version

from benchmarks.scripted import Reply, ScriptedFleet
from bot.coordinator.advance import advance
from bot.coordinator.prepare import prepare
from bot.record.bisection import Bisection
from bot.record.history import History
from bot.store.folder_store import FolderStore
from workers.git.repository import Repository
from workers.host.slot import SlotStatus
from workers.trial import StepResult, TrialSpec

WIDER = 3


def wider_ends(consumer: Path, good: str, bad: str) -> tuple[str, str]:
    """Each end moved outward by a few releases, whatever the script does there."""
    tags = Repository.open(consumer).run("tag", "--list", "jax-v*").split()
    versions = sorted(Version(tag.removeprefix("jax-v")) for tag in tags if tag.count("-") == 1)
    older, newer = versions[: versions.index(Version(good)) + 1], versions[versions.index(Version(bad)) :]
    return str(older[-WIDER - 1 :][0]), str(newer[: WIDER + 1][-1])


def cpu_seconds() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def measure(folder: Path, consumer: Path, upstream: Path, state: Path, program: str, wider: bool) -> str:
    known = json.loads((folder / "case.json").read_text())
    good, bad = wider_ends(consumer, known["good"], known["bad"]) if wider else (known["good"], known["bad"])
    options = {"package": "jax", "good": good, "bad": bad, "file": folder / "repro.py", "test": "python repro.py"}
    options |= {"consumer": consumer, "upstream": upstream, "state": state / folder.name}
    command = [*program.split(), "triage", "--json", *(f"--{key}={value}" for key, value in options.items())]
    command += (f"--with={requirement}" for requirement in known.get("with", ()))
    started, cpu = time.monotonic(), cpu_seconds()
    found = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)
    seconds, cpu = time.monotonic() - started, cpu_seconds() - cpu
    right = [found[key] for key in ("last_good", "first_bad", "fixed_in")] == [
        known.get(k) for k in ("good", "bad", "fixed")
    ]
    place = next((at for at, each in enumerate(found["suspects"], 1) if each["commit"] == known.get("culprit")), None)
    cells = [
        folder.name,
        f"{good} to {bad}",
        f"{found['last_good']}, {found['first_bad']}, {found['fixed_in']}" + ("" if right else " (wrong)"),
        " ".join(f"{name}={value}" for each in found["switches"][:1] for name, value in each["variables"].items()),
        (place or "not listed") if known.get("culprit") else "",
        found["runs"],
        found.get("side") or "",
        "{original_instructions} to {instructions}".format(**found["reproducer"]) if found.get("reproducer") else "",
        f"{seconds:.0f} ({cpu:.0f})",
    ]
    return f"| {' | '.join(map(str, cells))} |"


class _ReplayedBuilds(ScriptedFleet):
    """Every commit builds, and its test fails as the releases did if its XLA holds the culprit."""

    def __init__(self, triaged: Bisection, xla: Repository, culprit: str) -> None:
        super().__init__(lambda call: Reply(), {"slot": SlotStatus(name="slot")})
        self._target, self._xla, self._culprit = triaged.target, xla, culprit

    def _step(self, step: Literal["build", "test"], slot: str, spec: TrialSpec) -> tuple[Reply, StepResult]:
        assert spec.xla, "the triage is not finished"
        fails = step == "test" and self._xla.is_ancestor(self._culprit, spec.xla.commit)
        return Reply(), StepResult(exit_code=int(fails), seconds=0, diagnosis=self._target if fails else None)


def replay(folder: Path, upstream: Path, state: Path) -> str:
    """The suspects are ranked anew, so that a change to the ranking needs no new triage."""
    if (culprit := json.loads((folder / "case.json").read_text())["culprit"]) is None:
        return f"| {folder.name} | no known culprit | | |"
    kept = FolderStore(state / folder.name)
    bisection = kept.load(kept.recent(1)[0].id)
    request, read = bisection.request, bisection.history
    assert request.package
    bisection.request, bisection.verdict = request.but(package=request.package.but(builds=True)), None
    bisection.history = History(patches=read.patches, releases=read.releases.but(suspects={}))
    fleet = _ReplayedBuilds(bisection, Repository.open(upstream), culprit)
    with TemporaryDirectory() as scratch:
        store = FolderStore(Path(scratch))
        store.save(bisection)
        while bisection.active:
            step = advance(store, fleet, bisection.id)
            bisection = step.bisection
            if step.needs_history:
                prepare(store, bisection.id, Path(scratch), lambda: None)
    verdict = bisection.verdict
    assert verdict and verdict.triage
    place = next((at for at, each in enumerate(verdict.triage.suspects, 1) if each.commit.sha == culprit), "not listed")
    right = "right" if verdict.commit and verdict.commit.sha == culprit else f"{verdict.kind} {verdict.reason}"
    return f"| {folder.name} | {right} | {place} | {len({t.subject for t in bisection.trials if t.built})} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path)
    parser.add_argument("names", nargs="*")
    for name in ("--consumer", "--upstream", "--state"):
        parser.add_argument(name, type=Path, required=True)
    parser.add_argument("--replay", action="store_true")
    parser.add_argument("--wider", action="store_true")
    parser.add_argument("--command", default=f"{sys.executable} -m bot")
    given = parser.parse_intermixed_args()
    if given.replay:
        print("| Case | Verdict | Culprit's place | Commits built |")
    else:
        print(
            "| Case | Ends | Good, bad, fixed | First switch | Culprit's place | Runs | Side | Module | Seconds (CPU) |"
        )
    for folder in sorted(given.cases.iterdir()):
        if folder.name in given.names or not given.names:
            sources = (given.upstream, given.state)
            if given.replay:
                print(replay(folder, *sources), flush=True)
            else:
                print(measure(folder, given.consumer, *sources, given.command, given.wider), flush=True)


if __name__ == "__main__":
    main()
