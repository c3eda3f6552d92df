"""For `init`: the scheduled workflows that build XLA, and where their logs name the XLA commit."""

import posixpath
import re
from dataclasses import dataclass, field

from workers.git.snapshot import Snapshot
from workers.pins.variables import workflow_texts

_SCHEDULE = re.compile(r"^[ \t]+schedule:", re.MULTILINE)
_BUILDS = re.compile(r"""\bbazel(?:isk)? (?:--\S+ ){0,9}(?:build\b|test\b|run\b|"?\$)|["']bazel["']|\bbuild\.py\b""")
_CALLED = re.compile(r"[\w./-]+")
_CALLABLE = (".sh", ".yml", ".yaml", "setup.py")
_FETCHES_HEAD = re.compile(r"git clone .{0,200}openxla/xla\b|repos/openxla/xla/commits/")
# Actions prints the `env` of each step, so a variable there is as good as an `echo`.
_VARIABLE = re.compile(r"^ +((?:OPEN)?XLA_(?:COMMIT|SHA|REV)): \$\{\{", re.MULTILINE)
_ECHO = re.compile(r"""echo "?([\w ]{0,40}\bXLA (?:commit|revision)[:=]? ?)\$[^>\n]*$""", re.MULTILINE | re.IGNORECASE)
_HASH = "([0-9a-f]{40})"


@dataclass
class ScheduledBuilds:
    workflows: list[str] = field(default_factory=list)
    commit_pattern: str | None = None
    unreadable: list[str] = field(default_factory=list)
    """Those that build XLA's head and do not say which commit that was. Bisecting their pin would clear XLA wrongly."""


def scheduled_builds(snapshot: Snapshot) -> ScheduledBuilds:
    """Reads each scheduled workflow together with the workflows and scripts that it calls."""
    found, patterns = ScheduledBuilds(), []
    for path, own_text in workflow_texts(snapshot).items():
        if not (_SCHEDULE.search(own_text) and _BUILDS.search(text := _with_called_files(snapshot, path))):
            continue
        if _FETCHES_HEAD.search(text):
            if not (pattern := _before_commit(text)):
                found.unreadable.append(posixpath.basename(path))
                continue
            patterns.append(pattern)
        found.workflows.append(posixpath.basename(path))
    if starts := list(dict.fromkeys(patterns)):
        found.commit_pattern = (starts[0] if len(starts) == 1 else f"(?:{'|'.join(starts)})") + _HASH
    return found


def _with_called_files(snapshot: Snapshot, workflow: str) -> str:
    paths, texts = [workflow], []
    for path in paths:
        snapshot.fetch([path])
        texts.append(text := "" if path in snapshot.oversized else re.sub(r"#.*", "", snapshot.text(path)))
        for word in dict.fromkeys(_CALLED.findall(text)):
            called = "Makefile" if word == "make" else word.removeprefix("./")
            if (word == "make" or called.endswith(_CALLABLE)) and snapshot.is_file(called) and called not in paths:
                paths.append(called)
    return "\n".join(texts)


def _before_commit(text: str) -> str | None:
    """A pattern for what the log shows just before the commit."""
    if echo := _ECHO.search(text):
        return echo[1]
    variable = _VARIABLE.search(text)
    return rf"\b{variable[1]}: " if variable else None
