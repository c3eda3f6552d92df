"""All that prebuilt releases can tell: the pair, a workaround, the fix, and suspects."""

from functools import partial

from bot.history.releases import ends_between
from bot.inquiry.case import Case
from bot.inquiry.hunting.shelf import Shelf
from bot.inquiry.questions.commands import require_sound_machine
from bot.inquiry.questions.release_sources import find_sources, with_suspects
from bot.inquiry.questions.releases import find_fixed_release, find_releases, narrow_by_nightlies
from bot.inquiry.questions.switch_choice import candidates
from bot.inquiry.questions.switches import find_switches, surveys
from bot.inquiry.signals import Halted, Unfinished
from bot.record.releases import PackageQuestion
from bot.record.triage import Switch, Triage
from bot.record.verdict import Verdict
from bot.suspects import RunClues


def triage_releases(case: Case, asked: PackageQuestion) -> tuple[Verdict, RunClues | None]:
    """The verdict, which has a `triage`, and the clues for ranking commits. What is known shows in the progress."""
    shelf = Shelf(case, asked)
    verdict = find_releases(shelf)
    require_sound_machine(case, verdict)
    assert verdict.triage
    triage, clues = verdict.triage, case.clues

    def rank(shelf: Shelf, triage: Triage) -> Triage:
        nonlocal clues
        clues = _clues(shelf, triage) if triage.switches_tried is not None else clues
        return with_suspects(shelf, triage, clues or RunClues())

    for step in (find_switches, find_fixed_release, narrow_by_nightlies, find_sources, rank):
        try:
            triage = step(shelf, triage)
        except Halted as halted:
            triage = (halted.progress.triage or triage).noting(halted.reason)
        except Unfinished as unfinished:
            unfinished.progress.triage = unfinished.progress.triage or triage
            unfinished.progress.so_far = verdict.but(triage=unfinished.progress.triage) if not asked.builds else None
            raise
    return verdict.but(triage=triage.but(notes=tuple(dict.fromkeys(triage.notes)))), clues


def _clues(shelf: Shelf, triage: Triage) -> RunClues:
    good, bad = surveys(shelf, triage)
    return RunClues(
        backend=triage.backend,
        cures=tuple(map(_as_clue, triage.switches)),
        flips=tuple(switch.name for switch in candidates(good, bad, ()) if switch.kind == "default"),
        opcodes=bad.opcodes,
        hints=shelf.case.request.hints,
    )


def _as_clue(switch: Switch) -> str:
    variable, value = switch.variables[0]
    if switch.kind == "pass":
        return f"pass:{switch.name}"
    return value if variable == "XLA_FLAGS" else f"jax:{switch.name}"


def set_ends(case: Case, triage: Triage) -> None:
    """Make the two releases' commits the ends of the search by source builds."""
    assert triage.sources
    good, bad = triage.sources
    case.need("the pins", case.history.ends, partial(ends_between, good=good, bad=bad), case.keep_ends)
