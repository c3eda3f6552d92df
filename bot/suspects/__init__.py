"""Log and history in, ranked commits out. A ranking only steers the search; it never decides."""

from bot.record.history import Ranking
from bot.suspects.changes import Diffs, read_changes, read_diffs
from bot.suspects.clues import Clues, clues_from
from bot.suspects.defaults import read_flips
from bot.suspects.dependencies import add_build_settings, add_dependencies
from bot.suspects.evidence import Scoreboard
from bot.suspects.fixes import add_culprit, add_quotations, favour_repairs
from bot.suspects.places import Paths, Span, add_files, add_lines
from bot.suspects.reverts import claimed_reverts, reverts
from bot.suspects.risks import backend_risks, risks_of
from bot.suspects.run_clues import RunClues, add_run_clues
from bot.suspects.sources import follow
from bot.suspects.switches import add_flips, add_readers
from bot.suspects.texts import add_texts
from bot.suspects.topics import add_topics
from workers.diagnosis import Diagnosis
from workers.git.repository import Repository

__all__ = ["RunClues", "rank", "rank_fixes", "reverts"]

# What is left of the support for a commit that is reverted within the range.
_UNDONE = 0.15
# The share of the belief that stays spread over all commits, so that a misleading log costs only a few builds. It is
# larger at run time, since where a program stops is often far from the cause.
_BUILD_DOUBT = 0.08
_RUNTIME_DOUBT = 0.25
_LISTED_WITH_CLUES = 20


def rank(repository: Repository, good: str, bad: str, diagnosis: Diagnosis, clues: RunClues | None = None) -> Ranking:
    """Which first-parent commit of `good..bad` brought the failure in. The prior is oldest first.

    With `clues`, twenty commits are listed where the range has so many.
    """
    span = Span(repository, good, bad, read_changes(repository, f"{good}..{bad}"), fixing=False)
    known = _all_clues(diagnosis, clues)
    evidence = _gather(span, Paths(span.changes, moves_matter=not known.at_run_time), known)
    _discount_undone(evidence, span)
    return evidence.ranking(_LISTED_WITH_CLUES, fill=True) if clues else evidence.ranking()


def rank_fixes(
    repository: Repository,
    older: str,
    newer: str,
    diagnosis: Diagnosis,
    culprit: str | None = None,
    clues: RunClues | None = None,
) -> Ranking:
    """Which first-parent commit of `older..newer` makes the failure go away. The prior is oldest first."""
    span = Span(repository, older, newer, read_changes(repository, f"{older}..{newer}"), fixing=True)
    paths, known = Paths(span.changes), _all_clues(diagnosis, clues)
    evidence = _gather(span, paths, known)
    add_quotations(evidence, span, known)
    if culprit:
        add_culprit(evidence, span, paths, culprit)
    favour_repairs(evidence, span)
    evidence.favour_earlier()
    return evidence.ranking()


def _all_clues(diagnosis: Diagnosis, run: RunClues | None) -> Clues:
    clues = clues_from(diagnosis)
    if run:
        add_run_clues(clues, run)
    return clues


def _gather(span: Span, paths: Paths, clues: Clues) -> Scoreboard:
    if not span.changes:
        return Scoreboard([], _BUILD_DOUBT)
    follow(span, clues)
    by_risk = clues.at_run_time and not span.fixing
    needs_diffs = clues.needles or clues.files or by_risk
    diffs = read_diffs(span.repository, span.changes, clues.needles) if needs_diffs else Diffs({})
    flips = read_flips(span, paths) if by_risk or clues.switches or clues.flips else []
    commits = [change.sha for change in span.changes]
    if by_risk:
        evidence = Scoreboard(commits, _RUNTIME_DOUBT, risks_of(span.changes, diffs.lines, flips, clues.backend))
    else:
        evidence = Scoreboard(commits, _BUILD_DOUBT, backend_risks(span.changes, clues.backend))
    add_files(evidence, paths, clues, span.fixing)
    add_lines(evidence, span, paths, clues)
    add_dependencies(evidence, paths, clues, diffs, span.fixing)
    add_build_settings(evidence, paths, clues)
    add_texts(evidence, span, clues, diffs)
    add_flips(evidence, flips, clues)
    add_readers(evidence, paths, clues)
    add_topics(evidence, span.changes, clues)
    return evidence


def _discount_undone(evidence: Scoreboard, span: Span) -> None:
    """Weaken a commit and its revert, since they cancel out before the bad end. A revert of that revert stands."""
    standing: dict[str, str] = {}
    for change in span.changes:
        named = next((sha for sha in claimed_reverts(change.message) if sha[:7] in standing), None)
        if named and standing[named[:7]].startswith(named):
            undone = standing.pop(named[:7])
            evidence.scale(undone, _UNDONE, f"but {change.sha[:10]} reverts it within the range")
            evidence.scale(change.sha, _UNDONE, f"but it only reverts {undone[:10]}, also in the range")
        else:
            standing[change.sha[:7]] = change.sha
