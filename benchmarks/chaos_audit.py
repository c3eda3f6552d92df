"""What went wrong in a chaos run, from GitHub's side, the records, the logs and the machine."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import psutil

from benchmarks.chaos_rig import VERDICT, Planted, Rig
from bot.record.bisection import Bisection
from workers.leftovers import SLOT_LABEL, SLOT_VARIABLE
from workers.queue.connection import key
from workers.system.docker_engine import engine

_HELD_KEYS = ("lock:*", "claims", "tickets", "active", "trial:*:lease", "trial:*:spec")
_STRAY_FILES = ("slots/*/step.log", "slots/[!1]*", "mirrors/*/*.lock", "slots/*/workspaces/*/git/*/*.lock")


def audit(rig: Rig) -> dict[str, list[str]]:
    """Each list should be empty."""
    found: dict[str, list[str]] = {"lost": [], "wrong": [], "duplicate comments": [], "finished trials built twice": []}
    log = rig.service.log.read_text()
    finished = dict(_finish_times(log))
    for planted in rig.planted:
        name, comments = f"{planted.pull.repo.name}#{planted.pull.number}", planted.pull.bot_comments
        bisections = rig.service.store.on_thread(planted.pull.repo.name, planted.pull.number)
        if not (comments and bisections and (verdict := bisections[0].verdict)):
            found["lost"].append(name)
        elif not _names_the_culprit(planted):
            found["wrong"].append(f"{name} {bisections[0].id}: {verdict.kind}, {verdict.reason}")
        found["duplicate comments"] += [name] * (len(comments) - 1)
        found["finished trials built twice"] += [trial for each in bisections for trial in _wasted(each, finished)]
    return found | {"leftovers": leftovers(rig), "tracebacks": re.findall(r".*Traceback.*", log)}


def _names_the_culprit(planted: Planted) -> bool:
    return planted.culprit in planted.pull.bot_comments[-1].body.partition(VERDICT)[2].partition("\n")[0]


def _finish_times(log: str) -> Iterator[tuple[str, float]]:
    for line in log.splitlines():
        if ended := re.search(r'"Trial (\S+) ended: it ran to its end"', line):
            yield ended[1], datetime.fromisoformat(json.loads(line)["time"]).timestamp()


def _wasted(bisection: Bisection, finished: dict[str, float]) -> Iterator[str]:
    """Trials given up although their worker had finished them, and second builds that are no deliberate repeat."""
    for trial in bisection.trials:
        if trial.result and trial.result.trouble and finished.get(trial.id, float("inf")) < (trial.finished or 0):
            yield trial.id
    if bisection.request.settings.test is None:
        clean = (trial for trial in bisection.trials if trial.built and trial.result and not trial.result.trouble)
        builds = Counter(trial.subject for trial in clean if not trial.repeat)
        yield from (f"{bisection.id} at {subject.xla}" for subject, count in builds.items() if count > 1)


def leftovers(rig: Rig) -> list[str]:
    """Of a service that is idle."""
    states = [rig.service.state, *rig.machines.values()]
    keys = [name.decode() for pattern in _HELD_KEYS for name in rig.service.redis.scan_iter(key(pattern), 1000)]
    files = [str(path) for state in states for pattern in _STRAY_FILES for path in state.glob(pattern)]
    return [*keys, *files, *containers_of(states), *(str(process) for process in processes_of(rig.folder))]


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
