"""From a boundary to a proof: a change that lasts to the bad end, seen twice under the same conditions."""

from collections.abc import Sequence
from dataclasses import replace

from bot.inquiry.hunting.conditions import under_same_conditions
from bot.inquiry.hunting.hunt import Hunt, finding_of, visit
from bot.inquiry.hunting.track import Track, line_of
from bot.inquiry.proof.rule import check_doubtful, repeat_proof
from bot.record.bisection import Progress
from bot.record.verdict import ChainLink, Finding, Verdict, as_verdict
from bot.search import Conclusion


def prove(hunt: Hunt) -> Verdict:
    """Run a hunt and turn its finding into a verdict.

    If a later commit undoes the one found and cures the failure, another breaks the bad end, so the search goes on.
    """
    track = hunt.track()
    # Commits that were found at an earlier step come first: what was learnt beyond their cure would mislead the hunt.
    found_before = (
        at for at in reversed(track.visited) if at and hunt.line.change_at(at).sha in hunt.case.history.fates
    )
    finding = next(filter(None, (_after_cure(hunt, at) for at in found_before)), None) or _search(hunt)
    while (blamed := _blamed(track, finding)) and (later := _after_cure(hunt, blamed[-1], blamed[:-1])):
        finding = later
    seen = [track.best(at)[1] for at in track.visited]
    if finding.kind in ("range", "not_reproduced") and not any(each.failures for each in seen):
        verdict = _never_seen(track, finding)
        check_doubtful(track, verdict)
        return verdict
    if finding.kind == "range" and not any(each.passes for each in seen):
        finding = as_verdict(finding, reason="No commit was seen to pass, so there may be no such commit at all.")
    verdict = as_verdict(proof_of(hunt, finding), chain=_chain(track, finding))
    if unjudged := [at for at in undoers(track, verdict) if not _fails_from(track, at)]:
        undoer = track.line.commits[unjudged[0]].sha[:10]
        note = f"{undoer} undoes it and could not be judged, so this commit may not be what breaks the bad end."
        return as_verdict(verdict, notes=(*verdict.notes, note))
    return verdict


def _search(hunt: Hunt) -> Finding:
    """Run the hunt. Once a test's results part cleanly between two neighbours, their proof goes before any rerun.

    The proof builds both again anyway, and its runs spare the search many on the one build that a slot still holds.
    """
    track = hunt.track()
    seen = {at: track.best(at)[1] for at in track.visited}
    passing, failing = [at for at in seen if seen[at].passes], [at for at in seen if seen[at].failures]
    if track.target.repeatable and passing and failing and max(passing) + 1 == min(failing):
        finding = finding_of(track, Conclusion("boundary", min(failing) - track.start), ())
        if not undoers(track, finding):
            proof_of(hunt, finding)
    return hunt.run()


def proof_of(hunt: Hunt, finding: Finding) -> Finding:
    """A finding once it has been checked: a commit's proof repeated, or the failures in its way tried again."""
    check_doubtful(track := hunt.track(), finding)
    at = _position_of(track, finding)
    progress = Progress(activity="Repeating the proof", line=hunt.name, candidates=[at] if at and hunt.name else [])
    spare = hunt.line.size == 1 or not undoers(track, finding)
    return repeat_proof(track, under_same_conditions(hunt, finding), progress, spare=spare)


def undoers(track: Track, finding: Finding) -> list[int]:
    """The later positions that revert the commit found, by their message or by their diff."""
    at = _position_of(track, finding)
    return _undoers(track, at) if at else []


def _position_of(track: Track, finding: Finding) -> int | None:
    return track.line.position_of(finding.bad_side.commit.sha) if finding.commit and finding.bad_side else None


def _blamed(track: Track, finding: Finding) -> range:
    """The positions that may have brought the target in. The last one was seen to fail."""
    if at := _position_of(track, finding):
        return range(at, at + 1)
    good, bad = finding.good_side, finding.bad_side
    if finding.kind != "range" or not (good and good.passes and bad and bad.failures):
        return range(0)
    low, high = (track.line.position_of(side.commit.sha) or 0 for side in (good, bad))
    return range(low + 1, high + 1)


def _fails_from(track: Track, first: int) -> bool:
    return any(track.best(at)[1].failures for at in track.visited if at >= first)


def _undoers(track: Track, at: int, hidden: Sequence[int] = ()) -> list[int]:
    line = track.line
    by_diff = map(line.position_of, track.case.fate(line, at, track.best(at)[1].failure).undone_by)
    by_message = map(line.reverts.get, (at, *hidden))
    return sorted({position for position in (*by_message, *by_diff) if position and at < position <= track.end})


def _after_cure(hunt: Hunt, at: int, hidden: Sequence[int] = ()) -> Finding | None:
    """The finding beyond a commit that undoes the one at `at` and no longer fails. None if the failure lasts.

    `hidden` are the positions just before `at` that cannot be judged, and so may be to blame in its place.
    """
    line, track = hunt.line, hunt.track()
    failing, seen = track.best(at)
    for undone_at in _undoers(track, at, hidden) if seen.failures else ():
        # On this line of two, a boundary means that the undoing commit is free of the failure.
        pair = line_of((track.next_subject(undone_at), failing), (line.commits[undone_at], line.commits[at]), line)
        check = Hunt(hunt.case, pair, "Checking that the failure outlasts a revert", target=hunt.target).run()
        if check.kind in ("already_broken", "flaky", "not_reproduced"):
            check_doubtful(Track(hunt.case, pair, track.target), check)
            continue
        if undone_at == line.size and check.commit:
            return check.but(
                kind="not_reproduced", commit=None, candidates=(), good_side=None, bad_side=check.good_side
            )
        if undone_at < line.size:
            later = replace(hunt, start=undone_at, activity="Searching after a revert").run()
            # A cured commit does not explain the flake that is left after its cure.
            if later.kind not in ("already_broken", "flaky") or (later.kind == "flaky" and check.commit):
                return later
    return None


def _never_seen(track: Track, finding: Finding) -> Verdict:
    visit(track, track.end, "Building the bad end")
    bad_end = track.evidence(track.end)
    if bad_end and (bad_end.passes or (bad_end.failure and track.target.failures)):
        return as_verdict(finding, kind="not_reproduced", candidates=(), bad_side=bad_end)
    last_pass = max((at for at in track.visited if track.best(at)[1].passes), default=0)
    return as_verdict(
        finding,
        kind="range",
        candidates=tuple(track.line.change_at(at).sha for at in range(last_pass + 1, track.end + 1)),
        good_side=track.evidence(last_pass),
        bad_side=bad_end,
        reason="No failure was seen: every commit that was tried here was skipped.",
    )


def _chain(track: Track, finding: Finding) -> tuple[ChainLink, ...]:
    """Each reverted commit that was seen to bring the target in."""
    commits = track.line.commits
    return tuple(
        ChainLink(commit=commits[at], reverted_by=commits[undone_at], cured=commits[at] != finding.commit)
        for at, undone_at in sorted(track.line.reverts.items())
        if (_fails_from(track, undone_at) if commits[at] == finding.commit else _brings_in(track, at))
    )


def _brings_in(track: Track, at: int) -> bool:
    if at not in track.visited:
        return False
    parent, commit = track.best(at - 1)[1], track.best(at)[1]
    # A single failure of a test may be a flake.
    return parent.passes > 0 and not parent.failures and commit.failures > track.target.repeatable
