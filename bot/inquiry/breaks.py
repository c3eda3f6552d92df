"""More than one break: find each one's culprit, undoing those already proven to see what they hide."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bot.history.aftermath import read_undo
from bot.inquiry.case import Case
from bot.inquiry.hunt import Hunt, visit
from bot.inquiry.judge import diagnoses_of
from bot.inquiry.proof import as_verdict, under_same_conditions
from bot.inquiry.signals import Halted
from bot.inquiry.track import Track
from bot.record.history import XLA, Line, Stretch
from bot.record.verdict import Finding, Verdict
from workers.diagnosis import Diagnosis, Failure, shows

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


def mention_other_failures(case: Case, verdict: Verdict) -> Verdict:
    if (line := case.history.lines.get(verdict.repository)) is None:
        return verdict
    met = [failure for _, failure in failures_met(Track(case, line, case.target()))]
    sides = [side for side in (verdict.bad_side, verdict.good_side) if side and side.failures]
    known = [
        failure
        for side in sides
        if (seen := case.seen(side.subject, case.target()).diagnosis)
        for failure in seen.failures
    ]
    known += [found.failure for found in (verdict, *verdict.breaks) if found.failure]
    known += [verdict.partial_fix.failure] if verdict.partial_fix and verdict.partial_fix.failure else []
    others: list[Failure] = []
    for failure in met:
        if not any(shows(failure, other) for other in (*known, *others)):
            others.append(failure)
    return as_verdict(verdict, other_failures=tuple(others[:_MOST_BREAKS]))


def find_all_breaks(case: Case, verdict: Verdict) -> Verdict:
    line = case.history.lines.get(XLA)
    searchable = verdict.kind in ("culprit", "range") and verdict.repository == XLA and not case.ends.patch_failure
    if not (case.request.all_breaks and searchable and line and verdict.failure) or line.newest_first:
        return verdict
    breaks, notes = [_Break(verdict.failure, line.size, verdict)], verdict.notes
    try:
        while len(breaks) < _MOST_BREAKS and _take_a_step(case, line, breaks):
            pass
    except Halted as halted:
        notes += (halted.reason,)
    found = [
        Finding.model_construct(**{name: getattr(b.finding, name) for name in Finding.model_fields}) for b in breaks
    ]
    ordered = sorted((f for f in found if f.candidates), key=lambda f: line.position_of(f.candidates[-1]) or 0)
    return as_verdict(verdict, **dict(found[0]), breaks=tuple(ordered), notes=notes)


def _take_a_step(case: Case, line: Line, breaks: list[_Break]) -> bool:
    """Search for one more failure or one hidden boundary. False once there is nothing left to try."""
    proven = [known.finding.commit.sha for known in breaks if known.finding.commit]
    if _search_new(case, line, breaks, ()):
        return True
    for known in breaks:
        if known.finding.kind == "range" and proven and known.undone != frozenset(proven):
            again = _search(case, _undoing(case, line, proven), known.failure, known.last_seen)
            known.undone = frozenset(proven)
            if again.candidates and len(again.candidates) <= len(known.finding.candidates):
                known.finding = again
            return True
    if not proven:
        return False
    undone = _undoing(case, line, proven)
    behind = Line(
        url=line.url, commits=line.commits, stretches=[Stretch(start=0, setups=undone.stretch_at(line.size).setups[:1])]
    )
    visit(Track(case, behind, case.target()), line.size, "Looking behind the breaks found so far")
    return _search_new(case, undone, breaks, proven)


def _search_new(case: Case, line: Line, breaks: list[_Break], undone: Sequence[str]) -> bool:
    target = case.target()
    # What one commit shows at once is one break, however many errors it prints.
    sides = [known.finding.bad_side for known in breaks if known.finding.commit and known.finding.bad_side]
    shown = (
        case.seen(side.subject, case.target((side.failure,) if side.failure else None)).diagnosis for side in sides
    )
    known = [each.failure for each in breaks] + [
        failure for diagnosis in shown if diagnosis for failure in diagnosis.failures
    ]
    for position, failure in failures_met(Track(case, line, target)):
        if position and not any(shows(failure, other) for other in known):
            breaks.append(_Break(failure, position, _search(case, line, failure, position), frozenset(undone)))
            return True
    return False


def _search(case: Case, line: Line, failure: Failure, last_seen: int) -> Finding:
    prior = case.ranking(XLA, Diagnosis(failures=(failure,))).prior
    hunt = Hunt(case, line, "Searching for another break", XLA, case.target((failure,)), prior, end=last_seen)
    return under_same_conditions(hunt, hunt.run())


def _undoing(case: Case, line: Line, culprits: Sequence[str]) -> Line:
    """The line with each culprit undone from its position on; as it was wherever that no longer applies."""
    undoes: dict[int, str] = {}
    for commit in culprits:
        name, derived = f"undo-{commit[:10]}.patch", case.history.derived_patches
        case.need(name, name in derived or None, lambda s: read_undo(s, name, commit))  # noqa: B023
        if patch := derived[name]:
            undoes[line.position_of(commit) or 0] = patch
    stretches = []
    for start in sorted({*(stretch.start for stretch in line.stretches), *undoes}):
        extra = tuple(patch for position, patch in sorted(undoes.items(), reverse=True) if position <= start)
        plain = line.stretch_at(start)
        undone = tuple(setup.but(patches=setup.patches + extra) for setup in plain.setups[:1] if extra)
        stretches.append(plain.model_copy(update={"start": start, "setups": undone + plain.setups}))
    return line.model_copy(update={"stretches": stretches})
