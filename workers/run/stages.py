"""How far a preset's build got, by the empty files that it leaves in its report folder."""

import os
from pathlib import Path

WIDENED = "widened"


def analysed(report: Path) -> bool | None:
    """Whether Bazel's analysis passed; None if the build ended before it."""
    return _marked(report, "analysed") if _marked(report, "analysing") else None


def widened(report: Path) -> bool:
    """Whether the scope's target was missing, so that everything was built."""
    return _marked(report, WIDENED)


def _marked(report: Path, name: str) -> bool:
    return os.path.lexists(report / name)
