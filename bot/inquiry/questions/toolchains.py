"""Is it the toolchain? Try the failing commit in the other environments."""

from collections.abc import Sequence

from bot.inquiry.case import Case
from bot.inquiry.hunting.hunt import Hunt
from bot.inquiry.hunting.track import line_of
from bot.inquiry.signals import Halted, NeedsTrials
from bot.record.verdict import Evidence, ToolchainRow, Verdict


def try_toolchains(case: Case, verdict: Verdict) -> Verdict:
    settings = case.request.settings
    failing = verdict.failing_side
    wanted = verdict.kind in ("culprit", "confirmed", "already_broken") and verdict.cause != "consumer"
    if not (wanted and failing and failing.trial and settings.environments and case.request.limits.toolchain_builds):
        return verdict
    own = failing.subject.environment
    on_axes = {name for names in settings.axes.values() for name in names}
    loose = [name for name in settings.environments if name not in on_axes and name != own]
    arms = [arm for names in settings.axes.values() for arm in _arms(names, own)] + [[name] for name in loose]
    notes = [note for arm in arms if (note := _search(case, failing, arm))]
    rows = [_row(case, failing, axis, name) for axis, names in settings.axes.items() for name in names]
    rows += [_row(case, failing, None, name) for name in ([own] if loose else []) + loose]
    return verdict.but(toolchains=tuple(rows)).noting(*notes)


def _arms(names: Sequence[str], own: str) -> list[list[str]]:
    """Each runs from an end of the axis toward the environment that is known to fail."""
    if own not in names:
        return [[name] for name in names]
    at = names.index(own)
    return [arm for arm in (list(names[:at:-1]), list(names[:at])) if arm]


def _search(case: Case, failing: Evidence, arm: list[str]) -> str | None:
    """Returns why it stopped early, if it did."""
    line = line_of([*(failing.subject.but(environment=name) for name in arm), failing.subject])
    try:
        Hunt(case, line, "Trying other toolchains").run()
    except Halted as halted:
        return halted.reason
    except NeedsTrials as needs:
        spent = sum(trial.built for trial in case.trials if trial.subject.environment != failing.subject.environment)
        if needs.keep or (needs.orders and needs.orders[0].rerun):
            raise
        if spent >= case.request.limits.toolchain_builds:
            return "Some toolchains were not tried; raise `limits.toolchain_builds`."
        if needs.progress.waiting_for and needs.beyond_fleet:
            return needs.progress.waiting_for
        raise
    return None


def _row(case: Case, failing: Evidence, axis: str | None, name: str) -> ToolchainRow:
    seen = case.seen(failing.subject.but(environment=name), case.target())
    if seen.conclusive:
        return ToolchainRow(axis=axis, environment=name, outcome="fails" if seen.failures else "passes")
    return ToolchainRow(axis=axis, environment=name, outcome="fails another way" if seen.unusable else "not tried")
