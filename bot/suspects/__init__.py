"""Log and history in, ranked commits out. A ranking only steers the search; it never decides."""

from bot.record.history import Ranking
from bot.suspects.changes import read_changes
from bot.suspects.clues import Clues, clues_from
from bot.suspects.dependencies import add_build_settings, add_dependencies
from bot.suspects.evidence import Scoreboard
from bot.suspects.fixes import add_culprit, add_quotations, favour_repairs
from bot.suspects.places import Paths, Span, add_files, add_lines, trace_message
from bot.suspects.reverts import claimed_reverts, reverts
from bot.suspects.texts import add_texts
from bot.suspects.topics import add_topics
from workers.diagnosis import Diagnosis
from workers.git.repository import Repository

__all__ = ["rank", "rank_fixes", "reverts"]

# What is left of the support for a commit that is reverted within the range.
_UNDONE = 0.15
# The share of the belief that stays spread over all commits, so that a misleading log costs only a few builds. It is
# larger at run time, since where a program stops is often far from the cause.
_BUILD_DOUBT = 0.08
_RUNTIME_DOUBT = 0.25


def rank(repository: Repository, good: str, bad: str, diagnosis: Diagnosis) -> Ranking:
    """Which first-parent commit of `good..bad` brought the failure in. The prior is oldest first."""
    span = Span(repository, good, bad, read_changes(repository, f"{good}..{bad}"), fixing=False)
    evidence = _gather(span, Paths(span.changes), clues_from(diagnosis))
    _discount_undone(evidence, span)
    return evidence.ranking()


def rank_fixes(
    repository: Repository, older: str, newer: str, diagnosis: Diagnosis, culprit: str | None = None
) -> Ranking:
    """Which first-parent commit of `older..newer` makes the failure go away. The prior is oldest first."""
    span = Span(repository, older, newer, read_changes(repository, f"{older}..{newer}"), fixing=True)
    paths, clues = Paths(span.changes), clues_from(diagnosis)
    evidence = _gather(span, paths, clues)
    add_quotations(evidence, span, clues)
    if culprit:
        add_culprit(evidence, span, paths, culprit)
    favour_repairs(evidence, span)
    evidence.favour_earlier()
    return evidence.ranking()


def _gather(span: Span, paths: Paths, clues: Clues) -> Scoreboard:
    at_runtime = clues.failure.kind in ("test", "crash", "timeout") and not span.fixing
    evidence = Scoreboard([change.sha for change in span.changes], _RUNTIME_DOUBT if at_runtime else _BUILD_DOUBT)
    if span.changes:
        trace_message(span, clues)
        add_files(evidence, paths, clues, span.fixing)
        add_lines(evidence, span, paths, clues)
        add_dependencies(evidence, paths, clues)
        add_build_settings(evidence, paths, clues)
        add_texts(evidence, span, clues)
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
