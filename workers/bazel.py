"""Tells a failed build from trouble around it, by a preset's exit code and report."""

from dataclasses import dataclass
from pathlib import Path

from workers.trial import Trouble


@dataclass(frozen=True)
class Assessment:
    trouble: Trouble | None = None
    actions: int | None = None
    """Actions that really ran: neither cache hits nor Bazel's own bookkeeping."""


def assess(report_dir: Path, exit_code: int) -> Assessment:
    if exit_code in (8, 9, 32, 33, 34, 36, 37, 38, 39, 45):
        return Assessment(Trouble(kind="infrastructure", reason=f"Bazel exited with code {exit_code}."))
    return Assessment()
