"""The readers as the first release offered them, which store what they read. Only config/moved.py refers to these."""

from collections.abc import Sequence

from bot.history import ends as pins
from bot.history import later_commits, lines, pin_updates
from bot.history.sources import Sources
from bot.record.history import CONSUMER, XLA, Ends, Subject
from workers.diagnosis import Diagnosis


def read_ends(sources: Sources, base: str | None = None, head: str | None = None) -> None:
    sources.history.ends = pins.resolve_ends(sources, base, head)


def read_xla_line(sources: Sources, ends: Ends) -> None:
    sources.history.lines[XLA], failure = lines.lay_out_xla(sources, ends)
    sources.history.ends = ends.but(patch_failure=failure)


def read_verify_line(sources: Sources, ends: Ends) -> None:
    sources.history.lines[lines.VERIFY] = lines.lay_out_revision(sources, ends)


def read_consumer_line(sources: Sources, ends: Ends) -> None:
    sources.history.lines[CONSUMER] = lines.lay_out_consumer(sources, ends)


def read_dependency_line(sources: Sources, name: str, good: str, bad: str, setups: Sequence[Subject]) -> None:
    sources.history.lines[name] = lines.lay_out_dependency(sources, name, good, bad, setups)


def read_earlier_states(sources: Sources, failing: Subject) -> None:
    sources.history.earlier_states = pin_updates.earlier_states(sources, failing)


def read_aftermath(sources: Sources, ends: Ends, commit: str, target: Diagnosis | None, *, is_fix: bool) -> None:
    sources.history.aftermaths[commit] = later_commits.aftermath_of(sources, ends, commit, target, is_fix=is_fix)


def read_undo(sources: Sources, name: str, commit: str, onto: str) -> None:
    sources.history.keep_derived(name, later_commits.undoing_diff(sources, commit, onto))


def read_transplant(sources: Sources, name: str, commit: str, ends: Ends, *, revert: bool) -> None:
    sources.history.keep_derived(name, later_commits.transplanted_diff(sources, commit, ends, revert=revert))
