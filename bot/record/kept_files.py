"""Whose kept files stand for the sides of a verdict."""

from bot.record.bisection import Bisection, Trial
from bot.record.verdict import Evidence, Finding


def side_trials(bisection: Bisection, finding: Finding | None = None) -> dict[str, Trial]:
    """The trial with files for the `good` and the `bad` side, where there is one. By default, of the answer."""
    finding = finding or bisection.answer
    sides = {"good": finding.good_side, "bad": finding.bad_side} if finding else {}
    if sides.get("good") == sides.get("bad"):
        sides.pop("good", None)
    return {name: trial for name, side in sides.items() if side and (trial := _trial_with_files(bisection, side))}


def needless_files(bisection: Bisection) -> list[Trial]:
    """The trials whose files no side of the verdict needs. A cancelled bisection may be resumed, and needs them all."""
    if (verdict := bisection.verdict) is None or bisection.cancelled:
        return []
    findings = (verdict, verdict.partial_fix, *verdict.breaks, *(found.inner for found in verdict.dependencies))
    needed = {trial.id for finding in findings if finding for trial in side_trials(bisection, finding).values()}
    return [trial for trial in bisection.trials_of_all_rounds if trial.id not in needed]


def _trial_with_files(bisection: Bisection, side: Evidence) -> Trial | None:
    """The trial that the side names, unless that kept nothing or was a reused result.

    Then another stands in which tried the same and ended the same way, such as the proof's repeat.
    """
    named = next((trial for trial in bisection.trials if trial.id == side.trial), None)
    if named is None:
        return None
    alike = [
        trial
        for trial in bisection.trials
        if (trial.subject, trial.outcome) == (named.subject, named.outcome) and not (trial.doubted or trial.distrusted)
    ]
    with_files = (trial for trial in (named, *alike) if trial.kept.files)
    return min(with_files, key=lambda trial: bool(trial.result and trial.result.reused_from), default=None)
