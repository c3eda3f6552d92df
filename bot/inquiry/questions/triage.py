"""All that prebuilt releases can tell: the pair, a workaround, the fix, and suspects."""

from bot.inquiry.case import Case
from bot.inquiry.hunting.shelf import Shelf, release_target
from bot.inquiry.questions.commands import require_sound_machine
from bot.inquiry.questions.finer import find_own_commit, narrow_by_nightlies, with_changelog
from bot.inquiry.questions.release_sources import find_sources, with_suspects
from bot.inquiry.questions.releases import between_environments, between_releases
from bot.inquiry.questions.switches import find_switches, surveys
from bot.inquiry.questions.way_out import find_fixed_release, try_upgrades, with_constraint
from bot.inquiry.signals import Halted, Unfinished
from bot.record.releases import RELEASES, PackageQuestion
from bot.record.triage import Triage
from bot.record.verdict import Verdict
from bot.suspects import RunClues
from bot.switches import run_clues


def triage_releases(case: Case, asked: PackageQuestion) -> Verdict:
    """The verdict has a `triage`, and the case gains clues for ranking commits. What is known shows in the progress."""
    verdict, shelf = _first_answer(case, asked)
    if not (shelf and (triage := verdict.triage)):
        return verdict

    def own_commit(shelf: Shelf, triage: Triage) -> Triage:
        nonlocal verdict
        if triage.switches_tried is not None:
            case.clues = run_clues(triage, *surveys(shelf, triage), case.request.hints)
        verdict = find_own_commit(shelf, triage) or verdict
        return with_changelog(shelf, triage, verdict.commit.sha if verdict.commit else None)

    def rank(shelf: Shelf, triage: Triage) -> Triage:
        return triage if verdict.commit else with_suspects(shelf, triage, case.clues or RunClues())

    steps = [find_fixed_release, with_constraint, try_upgrades, narrow_by_nightlies, find_sources, own_commit, rank]
    # Switches are XLA's and jax's, so they are not for another package that turned out to be the cause.
    for step in [find_switches, *steps] if shelf.name in (asked.name, "jax") else steps:
        try:
            triage = step(shelf, triage)
        except Halted as halted:
            triage = (halted.progress.triage or triage).noting(halted.reason)
        except Unfinished as unfinished:
            unfinished.progress.triage = unfinished.progress.triage or triage
            unfinished.progress.so_far = None if asked.builds else verdict.but(triage=unfinished.progress.triage)
            raise
    return verdict.but(triage=triage)


def _first_answer(case: Case, asked: PackageQuestion) -> tuple[Verdict, Shelf | None]:
    """What is to blame, and the shelf whose releases are worth more questions."""
    shelf, failing = None, None
    if asked.ends:
        blame = between_environments(case, asked, asked.ends)
    else:
        blame, failing = between_releases(shelf := Shelf(case, asked.name))
    found, pair = blame.verdict, blame.pair
    require_sound_machine(case, found)
    if found.proven_on:
        shelf, failing = blame.shelf, pair.bad if pair else None
    left_out = ", ".join(sorted({name for end in asked.ends or () for name in end.left_out}))
    triage = Triage(
        package=shelf.name if shelf else asked.name,
        failing=failing,
        failure=next(iter(release_target(case).failures), None) if failing else None,
        releases=pair,
        blamed=blame.blamed,
        side=blame.side,
    ).noting(*found.notes)
    if left_out:
        triage = triage.noting(f"These come from no index, and were left out: {left_out}.")
    # A release is no commit, so at best the answer is a range.
    kind = "range" if found.proven_on else "inconclusive" if found.kind in ("range", "culprit") else found.kind
    found = found.but(commit=None, candidates=(), breaks=(), notes=())
    return found.but(kind=kind, repository=RELEASES, triage=triage), shelf
