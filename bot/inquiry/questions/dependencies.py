"""Is it one of XLA's own dependencies?"""

from functools import partial

from bot.history.forks import fork_notes
from bot.history.later_commits import dependency_moves
from bot.history.lines import lay_out_dependency
from bot.inquiry.case import Case
from bot.inquiry.hunting.hunt import Hunt
from bot.inquiry.questions.answering import answer
from bot.record.history import DependencyMove
from bot.record.verdict import DependencyFinding, Finding, Verdict
from workers.config.errors import UserError
from workers.pins import dependency_of


def _pins(case: Case) -> dict[str, DependencyMove]:
    bad = case.ends.bad or case.ends.revision or ""
    read = partial(dependency_moves, before=case.ends.good or bad, after=bad)
    return case.need_field("XLA's own pins", case.history, "dependency_pins", lambda sources: read(sources.xla))


def with_failing_dependency(case: Case, verdict: Verdict) -> Verdict:
    """Name the dependency that the error lies in, if its pin is the same at both ends."""
    name = dependency_of(verdict.failure.files[0]) if verdict.failure and verdict.failure.files else None
    move = _pins(case).get(name) if name and not verdict.failing_dependency else None
    return verdict.but(failing_dependency=move) if move and move.old == move.new else verdict


def look_inside(case: Case, verdict: Verdict) -> Verdict:
    """Follow a culprit that moves a dependency's pin into that dependency, where the config has a recipe for it."""
    moves = verdict.aftermath.moves if verdict.aftermath else ()
    findings = tuple(DependencyFinding(move=move, inner=_inner_commit(case, verdict, move)) for move in moves)
    notes = (note for move in moves for note in fork_notes(case.history, move.name))
    return verdict.but(dependencies=findings).noting(*notes)


def _inner_commit(case: Case, verdict: Verdict, move: DependencyMove) -> Finding | None:
    good, bad = verdict.good_side, verdict.bad_side
    if move.name not in case.request.settings.dependencies or not (verdict.commit and good and bad and bad.trial):
        return None
    passing, failing = (move.new, move.old) if verdict.kind == "fix" else (move.old, move.new)
    # The XLA commit may need the newer dependency to build at all; its parent then serves for the older part.
    setups = (bad.subject, good.subject)
    line = case.line(move.name, lambda sources: lay_out_dependency(sources, move.name, passing, failing, setups))
    return answer(Hunt(case, line, f"Searching inside {move.name}", move.name)).as_finding()


def find_fix_in_dependency(case: Case, name: str) -> Verdict:
    recipes, failing = case.request.settings.dependencies, case.ends.bad_subject
    if name not in recipes:
        raise UserError(f"There is no recipe for {name!r}; add it under `dependencies` in the config.")
    if (pin := _pins(case).get(name)) is None or failing is None:
        known = ", ".join(_pins(case)) or "none"
        raise UserError(f"XLA pins no dependency named {name!r}; use one of its own names ({known}).")
    line = case.line(name, lambda sources: lay_out_dependency(sources, name, "HEAD", pin.new, (failing,)))
    return answer(Hunt(case, line, f"Searching {name} for the fix", name)).noting(*fork_notes(case.history, name))
