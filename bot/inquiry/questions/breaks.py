"""More than one break: find each one's culprit, undoing those already proven to see what they hide."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from bot.history.later_commits import undoing_diff
from bot.history.lines import VERIFY
from bot.inquiry.case import Case
from bot.inquiry.hunt import Hunt, visit
from bot.inquiry.judge import among, diagnoses_of
from bot.inquiry.proof import proof_of
from bot.inquiry.signals import Halted
from bot.inquiry.track import Track
from bot.record.history import XLA, Line, Stretch
from bot.record.verdict import Finding, Verdict, as_verdict
from workers.diagnosis import Diagnosis, Failure

_MOST_BREAKS = 10


@dataclass
class _Break:
    failure: Failure
    last_seen: int
    finding: Finding
    undone: frozenset[str] = frozenset()
    """The culprits that were undone when it was searched for."""


def failures_met(track: Track) -> Iterator[tuple[int, Failure]]:
    """From the bad end down."""
    for position in sorted(track.visited, reverse=True):
        for subject, _ in track.visited[position]:
            for trial in track.case.by_subject.get(subject, ()):
                yield from ((position, diagnosis.key) for diagnosis in diagnoses_of(trial))
                if position == track.end:
                    yield from ((position, other) for diagnosis in diagnoses_of(trial) for other in diagnosis.failures)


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
    explained = _explained(case, filter(None, (verdict, verdict.partial_fix, *verdict.breaks)))
    others: list[Failure] = []
    for _, failure in failures_met(Track(case, line, case.target())):
        if len(others) < _MOST_BREAKS and not among(failure, (*explained, *others)):
            others.append(failure)
    return as_verdict(verdict, other_failures=tuple(others))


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
    found = (Finding.model_validate(dict(known.finding)) for known in breaks if known.finding.candidates)
    ordered = sorted(found, key=lambda finding: line.position_of(finding.candidates[-1]) or 0)
    answer = {name: getattr(main.finding, name) for name in Finding.model_fields}
    return as_verdict(verdict, **answer, breaks=tuple(ordered), notes=notes)


def _proven(breaks: Sequence[_Break]) -> list[str]:
    return [known.finding.commit.sha for known in breaks if known.finding.commit]


def _look_behind(case: Case, line: Line, breaks: Sequence[_Break]) -> Line:
    """Builds the bad end with the proven culprits undone, and returns the line that has them undone."""
    undone = _undoing(case, line, _proven(breaks))
    only_undone = Stretch(start=0, setups=undone.stretch_at(line.size).setups[:1])
    behind = line.but(stretches=[only_undone])
    visit(Track(case, behind, case.full_target()), line.size, "Looking behind the breaks found so far")
    return undone


def _search_behind(case: Case, line: Line, breaks: list[_Break], failure: Failure) -> _Break | None:
    undone = _look_behind(case, line, breaks)
    if not case.seen(undone.subjects(line.size)[0], case.widened().target((failure,))).failures:
        return None
    breaks.append(_Break(failure, line.size, _search(case, undone, failure, line.size), frozenset(_proven(breaks))))
    return breaks[-1] if breaks[-1].finding.commit else None


def _take_a_step(case: Case, line: Line, breaks: list[_Break]) -> bool:
    """Search for one more failure or one hidden boundary. False once there is nothing left to try."""
    proven = _proven(breaks)
    if _search_new(case, line, breaks, ()):
        return True
    for known in breaks:
        if known.finding.kind == "range" and proven and known.undone != frozenset(proven):
            again = _search(case, _undoing(case, line, proven), known.failure, known.last_seen)
            known.undone = frozenset(proven)
            if again.candidates and len(again.candidates) <= len(known.finding.candidates):
                known.finding = again
            return True
    return bool(proven) and _search_new(case, _look_behind(case, line, breaks), breaks, proven)


def _search_new(case: Case, line: Line, breaks: list[_Break], undone: Sequence[str]) -> bool:
    explained = [*(known.failure for known in breaks), *_explained(case, (known.finding for known in breaks))]
    for position, failure in failures_met(Track(case, line, case.target())):
        if position and not among(failure, explained):
            breaks.append(_Break(failure, position, _search(case, line, failure, position), frozenset(undone)))
            return True
    return False


def _search(case: Case, line: Line, failure: Failure, last_seen: int) -> Finding:
    prior = case.ranking(XLA, Diagnosis(failures=(failure,))).prior
    hunt = Hunt(case, line, "Searching for another break", XLA, case.target((failure,)), prior, end=last_seen)
    return proof_of(hunt, hunt.run())


def undo_name(commit: str) -> str:
    """The name of the patch that undoes a culprit in the files where that still applies at the bad end."""
    return f"undo-{commit[:10]}.patch"


def _undoing(case: Case, line: Line, culprits: Sequence[str]) -> Line:
    """The line with each culprit undone from its position on; as it was wherever that no longer applies."""
    undoes: dict[int, str] = {}
    for commit in culprits:
        if patch := case.derived_patch(
            undo_name(commit), partial(undoing_diff, commit=commit, onto=line.commits[-1].sha)
        ):
            undoes[line.position_of(commit) or 0] = patch
    stretches = []
    for start in sorted({*(stretch.start for stretch in line.stretches), *undoes}):
        extra = tuple(patch for position, patch in sorted(undoes.items(), reverse=True) if position <= start)
        plain = line.stretch_at(start)
        undone = tuple(setup.but(patches=setup.patches + extra) for setup in plain.setups[:1] if extra)
        stretches.append(plain.but(start=start, setups=undone + plain.setups))
    return line.but(stretches=stretches)
