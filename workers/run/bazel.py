"""Tells a failed build from trouble around it, by the exit code and the report of workers/presets/driver.

The report is written by the code under test, so any part of it may be missing, huge or of the wrong shape.
"""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from pydantic import ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from workers.config.model import Model
from workers.executors.step import KILLED
from workers.presets import OPTION_DID_NOT_LOAD
from workers.run.bazel_setup import STOPS, find_lack
from workers.system.folders import read_untrusted_tail
from workers.trial import SKIP_EXIT_CODE, Trouble

# The events that matter are the last ones.
_TAIL_BYTES = 4 << 20
_QUOTE_CHARACTERS = 200
_BAD_COMMAND_LINE = 2

_INFRASTRUCTURE_STOPS = {
    "no-start": "Bazel could not be downloaded or started{}.",
    "no-packages": "pip could not install the packages of the test's environment{}.",
}
_INFRASTRUCTURE_CODES = {
    8: "Bazel was interrupted",
    9: "Another Bazel held the lock of the output base",
    32: "Bazel could not reach a remote service",
    33: "Bazel ran out of memory",
    34: "Bazel's remote cache or execution failed",
    36: "Bazel found a fault in the machine it runs on",
    37: "Bazel crashed",
    38: "Bazel could not deliver its build events",
    39: "Bazel's remote cache lost a file during the build",
    45: "Bazel could not deliver its build events",
    KILLED: "Bazel was killed, probably for lack of memory",
    143: "Bazel was terminated",
}
_ERROR = re.compile(r"^(?:ERROR:|FATAL:|\[FATAL )", re.MULTILINE)
_DOWNLOAD = re.compile(r"Error downloading|Error accessing registry|Failed to fetch registry file")
# These follow from what the commit says, so another attempt would end the same way.
_COMMITS_OWN_FAULT = re.compile(r"Error applying patch|Cannot apply patch|Checksum was \S+ but wanted|404 Not Found")
_KILLED_ACTION = re.compile(
    r"\((?:Killed|Exit 137)\)|Killed signal terminated program|unable to execute command: Killed"
)


class _Part(Model):
    model_config = ConfigDict(alias_generator=to_camel)


class _Spawn(_Part):
    spawn_exit_code: int = 0


class _FailureDetail(_Part):
    message: str = ""
    spawn: _Spawn = _Spawn()


class _Finished(_Part):
    failure_detail: _FailureDetail = _FailureDetail()


class _Aborted(_Part):
    description: str = ""


class _Runner(_Part):
    name: str = ""
    count: int = Field(default=0, ge=0, lt=1 << 31)


class _ActionSummary(_Part):
    runner_count: tuple[_Runner, ...] = ()


class _Metrics(_Part):
    action_summary: _ActionSummary = _ActionSummary()


class _Progress(_Part):
    stderr: str = ""


class _Event(_Part):
    finished: _Finished = _Finished()
    aborted: _Aborted = _Aborted()
    progress: _Progress = _Progress()
    build_metrics: _Metrics | None = None


@dataclass(frozen=True)
class Assessment:
    trouble: Trouble | None = None
    actions: int | None = None
    """Actions that really ran: neither cache hits nor Bazel's own bookkeeping."""


def assess(report_dir: Path, exit_code: int, *, sought: bool = False) -> Assessment:
    """What a preset's build says about its commit. `sought`: it failed with the error that the bisection looks for."""
    events = _events(_tail(report_dir, "build.json"))
    # An analysis runs no action.
    actions = 0 if not events and os.path.lexists(report_dir / "analysis.log") else _actions(events)
    if exit_code in (0, SKIP_EXIT_CODE):
        return Assessment(actions=actions)
    if reason := _setup_fault(report_dir, exit_code):
        return Assessment(Trouble(kind="setup", reason=reason))
    if not sought and (reason := _lack(report_dir, events)):
        return Assessment(Trouble(kind="setup", reason=reason), actions)
    if reason := _infrastructure_fault(report_dir, exit_code, events):
        return Assessment(Trouble(kind="infrastructure", reason=reason), actions)
    return Assessment(actions=actions)


def _setup_fault(report_dir: Path, exit_code: int) -> str | None:
    problem, line = _problem(report_dir)
    if problem in STOPS:
        return STOPS[problem].format(_aside(line))
    analysis = _tail(report_dir, "analysis.log")
    if exit_code == _BAD_COMMAND_LINE and not re.search(OPTION_DID_NOT_LOAD, analysis):
        return STOPS["bad-flags"].format(_aside(_line_with(_ERROR, analysis)))
    return None


def _lack(report_dir: Path, events: list[_Event]) -> str | None:
    """What the machine lacks. Once another commit has passed this stage here, such an error is the commit's own."""
    stage = "built" if os.path.lexists(report_dir / "analysed") else "analysed"
    if os.path.lexists(report_dir / f"{stage}-before"):
        return None
    if stage == "built":
        output = _from_first(_ERROR, "".join(event.progress.stderr for event in events))
    elif analysis := _tail(report_dir, "analysis.log"):
        output = _from_first(_ERROR, analysis)
    else:
        output = _tail(report_dir, "configure.log") + _tail(report_dir, "version.log")
    if not (found := find_lack(output)):
        return None
    remedy, line = found
    return f"{remedy.format(_aside(line))} If a commit of the range brought this in, give its log to search for it."


def _problem(report_dir: Path) -> tuple[str, str]:
    """Why the driver stopped, if it did, and the line that made it."""
    problem, _, line = _tail(report_dir, "problem").partition("\n")
    return problem, line.strip()


def _infrastructure_fault(report_dir: Path, exit_code: int, events: list[_Event]) -> str | None:
    problem, line = _problem(report_dir)
    if problem in _INFRASTRUCTURE_STOPS:
        return _INFRASTRUCTURE_STOPS[problem].format(_aside(line))
    errors = _errors(report_dir, events)
    download = _line_with(_DOWNLOAD, errors)
    if _COMMITS_OWN_FAULT.search(download or errors):
        return None
    if download:
        return f"Bazel could not download a dependency{_aside(download)}."
    killed = next((line for line in errors.splitlines() if _KILLED_ACTION.search(line)), "")
    if killed or any(_action_exit_code(event) == KILLED for event in events):
        return f"A build action was killed{_aside(killed)}, probably for lack of memory."
    meaning = _INFRASTRUCTURE_CODES.get(exit_code)
    return f"{meaning} (exit code {exit_code}){_aside(_line_with(_ERROR, errors))}." if meaning else None


def _errors(report_dir: Path, events: list[_Event]) -> str:
    """Bazel's own account of the failure. Its console's text covers a failure too early for the events."""
    details = [text for event in events for text in (event.finished.failure_detail.message, event.aborted.description)]
    console = "".join(event.progress.stderr for event in events) + "\n" + _tail(report_dir, "analysis.log")
    return "\n".join([*details, *(line for line in console.splitlines() if not line.startswith("WARNING:"))])


def _action_exit_code(event: _Event) -> int:
    return event.finished.failure_detail.spawn.spawn_exit_code


def _actions(events: list[_Event]) -> int | None:
    metrics = next((event.build_metrics for event in events if event.build_metrics), None)
    if metrics is None:
        return None
    runners = metrics.action_summary.runner_count
    return sum(runner.count for runner in runners if not re.fullmatch(r"total|internal|.*cache hit", runner.name))


def _events(text: str) -> list[_Event]:
    events = []
    for line in filter(None, text.split("\n")[-20_000:]):
        try:
            events.append(_Event.model_validate_json(line))
        except ValidationError:
            continue
    return events


def _tail(folder: Path, name: str) -> str:
    return read_untrusted_tail(folder, name, _TAIL_BYTES)


def _line_with(pattern: re.Pattern[str], text: str) -> str:
    """The first line that matches, from the match on."""
    return _from_first(pattern, text).partition("\n")[0]


def _from_first(pattern: re.Pattern[str], text: str) -> str:
    match = pattern.search(text)
    return text[match.start() :] if match else ""


def _aside(text: str) -> str:
    """Both ends of a long message matter: the first says what failed, and the last why."""
    text = "".join(filter(str.isprintable, text))
    half = _QUOTE_CHARACTERS // 2
    if len(text) > _QUOTE_CHARACTERS:
        text = f"{text[:half]}...{text[-half:]}"
    return f" ({text})" if text else ""
