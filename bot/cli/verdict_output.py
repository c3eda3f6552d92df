"""Print a finished bisection, and exit as its verdict says."""

from pathlib import Path
from typing import NoReturn

import typer

from bot.cli.output import print_result, terminal_style
from bot.record.bisection import Bisection
from bot.record.verdict import ANSWERS
from bot.report.data import render_json
from bot.report.terminal import render_text
from workers.config.errors import UserError


def print_bisection(bisection: Bisection, *, as_json: bool, state: Path | None = None) -> None:
    """Print the report, finished or not."""
    print_result(render_json(bisection), render_text(bisection, terminal_style(), state), as_json=as_json)


def conclude(bisection: Bisection, *, as_json: bool, state: Path | None = None) -> NoReturn:
    """Print the verdict and exit: 0 for an answer, 1 without one, and 2 for bad input."""
    verdict = bisection.verdict
    # Bad set-up is one line, unless a build found it: then there is a log to point to, and the whole report is printed.
    refused_by_build = any(trial.built and trial.result and trial.result.trouble for trial in bisection.trials)
    if verdict and verdict.setup_error and not (refused_by_build or verdict.triage):
        raise UserError(verdict.reason)
    print_bisection(bisection, as_json=as_json, state=state)
    package, triage = bisection.request.package, bisection.triage
    narrowed = package and not package.builds and triage and (triage.releases or triage.blamed)
    raise typer.Exit(0 if narrowed or (verdict and verdict.kind in ANSWERS) else 1)
