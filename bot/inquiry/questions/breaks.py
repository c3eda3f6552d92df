"""More than one break: find each one's culprit, undoing those already proven to see what they hide."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from bot.check.explain import is_named
from bot.history.later_commits import undoing_diff
from bot.history.lines import VERIFY
from bot.inquiry.case import Case
from bot.inquiry.evidence.judge import among
from bot.inquiry.hunting.adapting import adapted, foreseen_breaks, prior_for
from bot.inquiry.hunting.hunt import Hunt
from bot.inquiry.hunting.track import Track
from bot.inquiry.proof.rule import prove
from bot.inquiry.signals import Halted
from bot.record.history import XLA, Line
from bot.record.verdict import Finding, Verdict
from workers.diagnosis import Diagnosis, Failure

_MOST_BREAKS = 10


@dataclass
class _Break:
    failure: Failure
    last_seen: int
    finding: Verdict
    undone: frozenset[str] = frozenset()
    """The culprits that were undone when it was searched for."""


def failures_met(track: Track) -> Iterator[tuple[int, Failure]]:
    """From the bad end down."""
    for position in sorted(track.visited, reverse=True):
        for trial in track.trials_at(position):
            yield from ((position, diagnosis.key) for diagnosis in trial.diagnoses)
            if position == track.end:
                yield from ((position, other) for diagnosis in trial.diagnoses for other in diagnosis.failures)


def _explained(case: Case, findings: Iterable[Finding]) -> list[Failure]:
    """The failures that the findings account for: all that appear at a culprit, as they are one break."""
    explained = []
    for finding in findings:
        before = case.printed(finding.good_side)
        explained += [finding.failure] if finding.failure else []
        explained += [new for new in case.printed(finding.bad_side) if finding.commit and not among(new, before)]
    return explained


def mention_other_failures(case: Case, verdict: Verdict) -> Verdict:
    if (line := case.history.lines.get(VERIFY if case.request.mode == "verify" else verdict.repository)) is None:
        return verdict
    findings = list(filter(None, (verdict, verdict.partial_fix, *verdict.breaks)))
    explained, proven = _explained(case, findings), [finding.commit.sha for finding in findings if finding.commit]
    others: list[Failure] = []
    for _, failure in failures_met(Track(case, line, case.target())):
        is_new = not among(failure, (*explained, *others)) and not _is_foreseen(case, failure, proven)
        if is_new and len(others) < _MOST_BREAKS:
            others.append(failure)
    return verdict.but(other_failures=tuple(others))


def find_more_breaks(case: Case, verdict: Verdict) -> Verdict:
    """With `all`, every break. Without it, the key error's, if the proven commit shows only a later one."""
    line, target = case.history.lines.get(XLA), case.bisection.target
    searchable = verdict.kind in ("culprit", "range") and verdict.repository == XLA and not case.ends.patch_failure
    if not (searchable and line and target and verdict.failure) or line.newest_first:
        return verdict
    breaks, notes = [_Break(verdict.failure, line.size, verdict)], verdict.notes
    main = breaks[0]
    try:
        if verdict.commit and not among(target.key, case.printed(verdict.bad_side)):
            main = _search_behind(case, line, breaks, target.key) or main
        while case.request.all_breaks and len(breaks) < _MOST_BREAKS and _take_a_step(case, line, breaks):
            pass
    except Halted as halted:
        notes += (halted.reason,)
    found = (known.finding.as_finding() for known in breaks if known.finding.candidates)
    ordered = sorted(found, key=lambda finding: line.position_of(finding.candidates[-1]) or 0)
    answer = {name: getattr(main.finding, name) for name in Finding.model_fields}
    return verdict.but(**answer, breaks=tuple(ordered), notes=notes)


def _proven(breaks: Sequence[_Break]) -> list[str]:
    return [known.finding.commit.sha for known in breaks if known.finding.commit]


def _look_behind(case: Case, line: Line, breaks: Sequence[_Break], sought: Failure | None = None) -> Line:
    """Builds the bad end with the proven culprits undone, and returns the line that has them undone."""
    undone = _undoing(case, line, _proven(breaks), sought)
    behind = Track(case, undone.only_best(line.size), case.full_target())
    behind.visit(line.size, "Looking behind the breaks found so far")
    return undone


def _search_behind(case: Case, line: Line, breaks: list[_Break], failure: Failure) -> _Break | None:
    undone = _look_behind(case, line, breaks, failure)
    if not case.seen(undone.subjects(line.size)[0], case.widened().target((failure,))).failures:
        return None
    breaks.append(_Break(failure, line.size, _search(case, undone, failure, line.size), frozenset(_proven(breaks))))
    return breaks[-1] if breaks[-1].finding.commit else None


def _take_a_step(case: Case, line: Line, breaks: list[_Break]) -> bool:
    """Search for one more failure or one hidden boundary. False once there is nothing left to try."""
    proven = _proven(breaks)
    if _search_new(case, line, line, breaks, ()) or _search_foreseen(case, line, breaks):
        return True
    for known in breaks:
        if known.finding.kind == "range" and proven and known.undone != frozenset(proven):
            again = _search(case, _undoing(case, line, proven, known.failure), known.failure, known.last_seen)
            known.undone = frozenset(proven)
            if again.candidates and len(again.candidates) <= len(known.finding.candidates):
                known.finding = again
            return True
    return bool(proven) and _search_new(case, line, _look_behind(case, line, breaks), breaks, proven)


def _known(case: Case, breaks: Sequence[_Break]) -> list[Failure]:
    return [*(known.failure for known in breaks), *_explained(case, (known.finding for known in breaks))]


def _search_new(case: Case, line: Line, tried: Line, breaks: list[_Break], undone: Sequence[str]) -> bool:
    """Search for a failure that was met on `tried`, which is `line` with the culprits `undone`."""
    explained = _known(case, breaks)
    for position, failure in failures_met(Track(case, tried, case.target())):
        if position and not among(failure, explained) and not _is_foreseen(case, failure, _proven(breaks)):
            finding = _search(case, _undoing(case, line, undone, failure), failure, position)
            breaks.append(_Break(failure, position, finding, frozenset(undone)))
            return True
    return False


def _is_foreseen(case: Case, failure: Failure, proven: Sequence[str]) -> bool:
    """Whether it only names what a proven culprit took away, or what the head's tree uses before XLA has it."""
    settled = (found for found in case.history.foreseen or () if found.commit in (None, *proven))
    return any(is_named(name, failure) for found in settled for name in found.names)


def _search_foreseen(case: Case, line: Line, breaks: list[_Break]) -> bool:
    """Build each commit at which the head is foreseen to break for good, and prove the first that fails anew."""
    for found in foreseen_breaks(case, line):
        searched = any(found.commit in known.finding.candidates for known in breaks)
        if found.commit and found.tree == case.ends.head and found.stop > line.size and not searched:
            own = adapted(case, line, spared=[found])
            alone = Track(case, own.only_best(found.start), case.target(), found.start, found.start)
            alone.visit(found.start, "Building a commit that is foreseen to break it")
            for _, failure in failures_met(alone):
                if not among(failure, _known(case, breaks)) and any(is_named(name, failure) for name in found.names):
                    breaks.append(_Break(failure, found.start, _search(case, own, failure, found.start)))
                    return True
    return False


def _search(case: Case, line: Line, failure: Failure, last_seen: int) -> Verdict:
    prior = prior_for(case, case.history.lines[XLA], Diagnosis(failures=(failure,)))
    hunt = Hunt(case, line, "Searching for another break", XLA, case.target((failure,)), prior, end=last_seen)
    return prove(hunt.run())


def undo_name(commit: str) -> str:
    """The name of the patch that undoes a culprit in the files where that still applies at the bad end."""
    return f"undo-{commit[:10]}.patch"


def _undoing(case: Case, line: Line, culprits: Sequence[str], sought: Failure | None) -> Line:
    """The line with each culprit undone from its position on; as it was wherever that no longer applies.

    A culprit that only moved things is not undone, since the consumer's tree is adapted to it.
    """
    foreseen = foreseen_breaks(case, line)
    moves = {found.commit for found in foreseen} - {found.commit for found in foreseen if not found.can_be_mended}
    line = adapted(case, line, filter(None, [sought]))
    undoes: dict[int, str] = {}
    for commit in (commit for commit in culprits if commit not in moves):
        read = partial(undoing_diff, commit=commit, onto=line.commits[-1].sha)
        if patch := case.derived_patch(undo_name(commit), read):
            undoes[line.position_of(commit) or 0] = patch
    return line.with_patches_from(undoes)
