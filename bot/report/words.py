"""Small pieces of wording that the reports share."""

from collections.abc import Iterable
from typing import Literal

from bot.record.bisection import Bisection, Trial
from bot.record.history import XLA
from bot.record.time_spent import time_spent
from bot.record.verdict import Evidence, Slowdown
from workers.config.grouping import grouped
from workers.trial import TrialScope


def count(number: int, noun: str) -> str:
    """Such as "1 build" or "1,200 builds"."""
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def duration(seconds: float) -> str:
    """Such as "4.2 s", "35 min" or "2.5 h"."""
    if seconds < 90:
        return f"{seconds:.0f} s" if seconds >= 10 else f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def time_split(trials: Iterable[Trial]) -> str | None:
    """Such as "build time 2.5 h, GPU time 4 min". None where no GPU was used."""
    spent = time_spent(trials)
    if not spent.gpu_seconds:
        return None
    waited = f", {duration(spent.waited_seconds)} of waiting" if spent.waited_seconds >= 1 else ""
    return f"build time {duration(spent.build_seconds)}, GPU time {duration(spent.gpu_seconds)}{waited}"


def wait_sentences(bisection: Bisection) -> list[str]:
    """One for each thing that trials wait for, such as "Trial 3 is waiting for a GPU." They may quote Slurm."""
    waiting = grouped(bisection.running, bisection.progress.wait_of)
    numbers = {words: [trial.number for trial in trials] for words, trials in waiting.items() if words}
    return [
        f"Trials {', '.join(others)} and {last} are waiting {words}." if others else f"Trial {last} is waiting {words}."
        for words, (*others, last) in numbers.items()
    ]


def why_no_files(bisection: Bisection, trial: Trial) -> str:
    """Why the store has no files of a trial, with the remedy."""
    name, result = f"trial {trial.number}", trial.result
    if result is None:
        return f"The files of {name} are stored when it ends; wait for that."
    if result.kept.files:
        return (
            f"The files of {name} are gone: they last for `service.log_days` while there is room, and once there "
            "is a verdict the service keeps only the proof's; run the bisection again for new ones."
        )
    if result.kept.left_out:
        return f"All files of {name} were left out; `xla-bisect logs {bisection.id} {trial.number}` says why."
    return f"No file was kept by {name}; have the build or the test write to $XLA_BISECT_KEEP."


def repository_name(repository: str) -> str:
    return "XLA" if repository == XLA else repository


def result_of(side: Evidence) -> str:
    """What one side of a proof showed, such as "failed 3 of 5 runs"."""
    runs = side.passes + side.failures
    if side.values:
        return f"median {sorted(side.values)[len(side.values) // 2]:.4g} over {count(len(side.values), 'run')}"
    if side.trial is None:
        return "the patch applies" if side.passes else "the patch does not apply"
    if not runs:
        return "fails another way" if side.failure else "skipped"
    if side.repeated:
        return f"failed {side.failures} of {count(runs, 'run')}" if side.failures else f"passed {count(runs, 'run')}"
    return "fails" if side.failures else "passes"


def size_of(step: Slowdown) -> str:
    """A slowdown's size, with its interval."""
    interval = f"{step.size:+.3g} (95% confidence interval {step.low:+.3g} to {step.high:+.3g})"
    return (
        f"{step.size / abs(step.baseline):+.1%}, or {interval}, from {step.baseline:.4g}" if step.baseline else interval
    )


def scope_of(trial: Trial) -> str:
    return "prebuilt" if trial.subject.prebuilt else scope_name(trial.scope_run)


def scope_name(scope: TrialScope | None) -> Literal["analysis", "target", "full"]:
    """A scope as the tables and the JSON name it."""
    return "full" if scope is None else "analysis" if scope.step == "analysis" else "target"
