"""Tells a failed build from trouble around it, by the exit code and the report of config/presets/driver.

The report is written by the code under test, so any part of it may be missing, huge or of the wrong shape.
"""

import re
from dataclasses import dataclass
from pathlib import Path

from pydantic import ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from config.model import Model
from config.presets import OPTION_DID_NOT_LOAD
from workers.executors.step import KILLED
from workers.system.folders import read_untrusted_tail
from workers.trial import SKIP_EXIT_CODE, Trouble

# The events that matter are the last ones.
_TAIL_BYTES = 4 << 20
_QUOTE_CHARACTERS = 200
_BAD_COMMAND_LINE = 2

# What each `stop` of the driver means. The line that caused it takes the place of the braces.
_PROBLEMS = {
    "no-bazel": "`bazel` is not on the PATH of the build{}; use the builder image, or install Bazelisk as `bazel`.",
    "no-configure": "The `configure` command cannot be started{}; correct it, or add its program to the image.",
    "bad-configure": "The `configure` command rejects its arguments{}; correct them in the config.",
    "bad-flags": "Bazel rejected its command line{}; correct `flags` or `target` in the config.",
    "no-targets": (
        "Bazel found nothing to build{}, so every commit would pass; "
        "correct `target`, or add `--build_tag_filters=` to `flags` if a tag filter drops it."
    ),
    "xla-ignored": (
        "Bazel ignored the override of @xla{}, so every trial would build the pinned XLA; if the consumer calls it "
        "something else, add `--override_repository=NAME=$XLA_DIR` or `--override_module=NAME=$XLA_DIR` to `flags`."
    ),
    "dependency-ignored": (
        "Bazel ignored the override of the dependency{}, so every trial would build its pinned version; "
        "set `bazel_repository` to the name that XLA gives it."
    ),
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


def assess(report_dir: Path, exit_code: int) -> Assessment:
    events = _events(_tail(report_dir, "build.json") or _tail(report_dir, "analysis.json"))
    if exit_code in (0, SKIP_EXIT_CODE):
        return Assessment(actions=_actions(events))
    if reason := _setup_fault(report_dir, exit_code):
        return Assessment(Trouble(kind="setup", reason=reason))
    if reason := _infrastructure_fault(report_dir, exit_code, events):
        return Assessment(Trouble(kind="infrastructure", reason=reason), _actions(events))
    return Assessment(actions=_actions(events))


def _setup_fault(report_dir: Path, exit_code: int) -> str | None:
    problem, line = _problem(report_dir)
    if problem in _PROBLEMS:
        return _PROBLEMS[problem].format(_aside(line))
    analysis = _tail(report_dir, "analysis.log")
    if exit_code == _BAD_COMMAND_LINE and not re.search(OPTION_DID_NOT_LOAD, analysis):
        return _PROBLEMS["bad-flags"].format(_aside(_line_with(_ERROR, analysis)))
    return None


def _problem(report_dir: Path) -> tuple[str, str]:
    """Why the driver stopped, if it did, and the line that made it."""
    problem, _, line = _tail(report_dir, "problem").partition("\n")
    return problem, line.strip()


def _infrastructure_fault(report_dir: Path, exit_code: int, events: list[_Event]) -> str | None:
    problem, line = _problem(report_dir)
    if problem == "no-start":
        return f"Bazel could not be downloaded or started{_aside(line)}."
    errors = _errors(report_dir, events)
    download = _line_with(_DOWNLOAD, errors)
    if _COMMITS_OWN_FAULT.search(download or errors):
        return None
    if download:
        return f"Bazel could not download a dependency{_aside(download)}."
    if _KILLED_ACTION.search(errors) or any(_action_exit_code(event) == KILLED for event in events):
        return "A build action was killed, probably for lack of memory."
    meaning = _INFRASTRUCTURE_CODES.get(exit_code)
    return f"{meaning} (exit code {exit_code})." if meaning else None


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
    for line in text.split("\n")[-20_000:]:
        try:
            events.append(_Event.model_validate_json(line))
        except ValidationError:
            continue
    return events


def _tail(folder: Path, name: str) -> str:
    return read_untrusted_tail(folder, name, _TAIL_BYTES)


def _line_with(pattern: re.Pattern[str], text: str) -> str:
    """The first line that matches, from the match on."""
    match = pattern.search(text)
    return text[match.start() :].partition("\n")[0] if match else ""


def _aside(text: str) -> str:
    """Both ends of a long message matter: the first says what failed, and the last why."""
    text = "".join(filter(str.isprintable, text))
    half = _QUOTE_CHARACTERS // 2
    if len(text) > _QUOTE_CHARACTERS:
        text = f"{text[:half]}...{text[-half:]}"
    return f" ({text})" if text else ""
