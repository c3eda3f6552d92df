"""What went wrong in a chaos run, from GitHub's side, the records, the logs and the machine."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import psutil

from benchmarks.chaos_requests import PlantedCommit
from benchmarks.chaos_rig import Rig
from benchmarks.chaos_secret import afterwards, leaks, unpacked
from bot.record.bisection import Bisection
from bot.record.kept_files import side_trials
from workers.leftovers import SLOT_LABEL, SLOT_VARIABLE
from workers.queue.connection import key
from workers.system.docker_engine import engine
from workers.system.locks import locked

_HELD_KEYS = ("lock:*", "claims", "tickets", "active", "trial:*:lease", "trial:*:spec")
_STRAY_FILES = (
    "slots/*/step.log",
    "slots/*/slurm-job",
    "ended-jobs/*",
    "slots/[!1]*",
    "mirrors/*/*.lock",
    "slots/*/workspaces/*/git/*/*.lock",
)


def audit(rig: Rig, records: list[Bisection], leaked: set[str]) -> dict[str, list[str]]:
    """Each list should be empty. `leaked` are the places where the secret showed during the run."""
    found: dict[str, list[str]] = {"lost": [], "wrong": [], "duplicate comments or bisections": []}
    log = rig.service.log.read_text()
    finished = dict(_finish_times(log))
    for planted in rig.planted:
        name, comments, bisections = planted.name, planted.comments, planted.bisections(rig.service)
        silent = isinstance(planted, PlantedCommit) and not comments
        if silent or not (bisections and (verdict := bisections[0].verdict)):
            found["lost"].append(name)
        elif not planted.is_answered_by(bisections[0]):
            found["wrong"].append(f"{name} {bisections[0].id}: {verdict.kind}, {verdict.reason}")
        found["duplicate comments or bisections"] += [name] * (max(len(comments), len(bisections)) - 1)
    return found | {
        "finished trials built twice": [trial for each in records for trial in _wasted(each, finished)],
        "lost or wrong kept files": [trial for each in records for trial in _without_its_files(rig, each)],
        "steps on the wrong node": [trial for each in records for trial in _misplaced(each)],
        "tests without a GPU of their own": rig.trials.gpu_clashes,
        "places with the secret": sorted({*leaked, *leaks(rig, afterwards(rig, records))}),
        "leftovers": leftovers(rig),
        "tracebacks": re.findall(r".*Traceback.*", log),
    }


def _without_its_files(rig: Rig, bisection: Bisection) -> Iterator[str]:
    """Each side of a proof has the note that its commit wrote, with the secret masked."""
    if bisection.request.settings.secrets and bisection.verdict and bisection.verdict.commit:
        sides = side_trials(bisection)
        for side in ("good", "bad"):
            trial = sides.get(side)
            note = trial and f"{trial.subject.xla} was given {'*' * len(rig.trials.secret)}\n".encode()
            if not trial or unpacked(rig.service.store.files_of(trial) or b"") != note:
                yield f"{bisection.id}, {side} side"


def _misplaced(bisection: Bisection) -> Iterator[str]:
    for trial in bisection.trials:
        nodes = trial.result.nodes if trial.result else None
        if nodes and (set(nodes.build) - {"cpu1"} or "cpu1" in nodes.test):
            yield trial.id


def _finish_times(log: str) -> Iterator[tuple[str, float]]:
    for line in log.splitlines():
        if ended := re.search(r'"Trial (\S+) ended: it ran to its end"', line):
            yield ended[1], datetime.fromisoformat(json.loads(line)["time"]).timestamp()


def _wasted(bisection: Bisection, finished: dict[str, float]) -> Iterator[str]:
    """Trials given up although their worker had finished them, and second builds at one scope that are no repeat."""
    for trial in bisection.trials:
        if trial.result and trial.result.trouble and finished.get(trial.id, float("inf")) < (trial.finished or 0):
            yield trial.id
    if bisection.request.settings.test is None:
        clean = (trial for trial in bisection.trials if trial.built and trial.result and not trial.result.trouble)
        builds = Counter((trial.subject, trial.scope) for trial in clean if not trial.repeat)
        yield from (f"{bisection.id} at {subject.xla}" for (subject, _), count in builds.items() if count > 1)


def leftovers(rig: Rig) -> list[str]:
    """Of a service that is idle."""
    states = [rig.service.state, *rig.machines.values()]
    keys = [name.decode() for pattern in _HELD_KEYS for name in rig.service.redis.scan_iter(key(pattern), 1000)]
    files = [str(path) for state in states for pattern in _STRAY_FILES for path in state.glob(pattern)]
    processes = [str(process) for process in processes_of(rig.folder)]
    return [*keys, *files, *containers_of(states), *processes, *_jobs(rig), *_held_gpu_locks(rig)]


def _jobs(rig: Rig) -> list[str]:
    """A controller that does not answer prints no heading, and must not pass for an empty queue."""
    lines = rig.cluster.ask("squeue", "--format=%i %j %T %N %r").splitlines()
    return lines[1:] if lines else ["Slurm does not answer"]


def _held_gpu_locks(rig: Rig) -> Iterator[str]:
    for path in (rig.gpu_lock, *(path for state in rig.machines.values() for path in state.glob("gpus/*.lock"))):
        with locked(path, wait=False) as free:
            if not free:
                yield str(path)


def containers_of(states: Iterable[Path]) -> list[str]:
    labels = [f"{SLOT_LABEL}={path.read_text()}" for state in states for path in state.glob("slots/*/identity")]
    if not labels:
        return []
    with engine() as client:
        return [each["Id"] for label in labels for each in client.api.containers(all=True, filters={"label": label})]


def processes_of(folder: Path) -> list[psutil.Process]:
    """The builds and git commands that run for a state folder at or below `folder`."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            is_git = any(part.startswith(f"--git-dir={folder}/") for part in process.cmdline())
            if is_git or process.environ().get(SLOT_VARIABLE, "").startswith(f"{folder}/"):
                found.append(process)
    return found
