"""How far a preset's build got, by the files that it leaves in its report folder."""

import os
from pathlib import Path

from workers.system.folders import read_untrusted_tail

WIDENED = "widened"
_ARGUMENT_BYTES = 6000


def analysed(report: Path) -> bool | None:
    """Whether Bazel's analysis passed; None if the build ended before it."""
    return _marked(report, "analysed") if _marked(report, "analysing") else None


def remembered(report: Path) -> bool:
    """Whether the analysis failed in a way that the warm server will only recall while no file changes."""
    return _marked(report, "remembered")


def widened(report: Path) -> bool:
    """Whether the scope's target was missing, so that everything was built."""
    return _marked(report, WIDENED)


def project_arguments(report: Path) -> tuple[str, ...]:
    """The options and targets that the preset read from the project's tree, if it read any."""
    lines = read_untrusted_tail(report, "arguments", _ARGUMENT_BYTES).splitlines()
    return (*lines[:-1], *"".join(lines[-1:]).split())


def _marked(report: Path, name: str) -> bool:
    return os.path.lexists(report / name)
