"""A bisection as text for a terminal."""

import shlex
from pathlib import Path

from bot.record.bisection import Bisection, Trial
from bot.record.kept_files import side_trials
from bot.report.builds import trial_name
from bot.report.page import Page, paragraphs
from bot.report.report import report_parts, totals
from bot.report.style import Plain
from bot.report.words import count


def render_text(bisection: Bisection, style: Plain | None = None, state: Path | None = None) -> str:
    """The whole report, as plain text. `state` is the `--state` that further commands need."""
    page = Page(bisection, style or Plain())
    return paragraphs([*report_parts(page), _kept_files(bisection, state), totals(page)])


def _kept_files(bisection: Bisection, state: Path | None) -> str | None:
    if not (sides := side_trials(bisection)):
        return None
    command = f"xla-bisect files {bisection.id} --to DIR" + (f" --state {shlex.quote(str(state))}" if state else "")
    counts = " and ".join(f"{count(trial.kept.files, 'file')} of the {side} side" for side, trial in sides.items())
    return f"`{command}` gets what the trials kept: {counts}."


def status_line(bisection: Bisection) -> str:
    """What the bisection is doing or waiting for, in one line."""
    progress = bisection.progress
    if progress.waiting_for or progress.place:
        return progress.waiting_for or f"Waiting for a worker, in place {progress.place} of the queue"
    left = f"{count(len(progress.candidates), 'commit')} left" if progress.candidates and not progress.so_far else None
    doing = (_doing(bisection, trial) for trial in bisection.running)
    details = ", ".join(filter(None, (left, *doing, progress.setback)))
    return f"{progress.activity}: {details}" if details else progress.activity


def _doing(bisection: Bisection, trial: Trial) -> str:
    name = trial_name(bisection, trial)
    if words := bisection.progress.wait_of(trial):
        return f"{name} is waiting {Plain().code(words)}"
    return f"{'testing' if trial.rerun or trial.subject.prebuilt else 'building'} {name}"
