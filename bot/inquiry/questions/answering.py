"""From a hunt to a verdict: find the change that lasts to the bad end, and prove it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from bot.inquiry.dispatch.sampling import sample
from bot.inquiry.hunting.boundary import Boundary
from bot.inquiry.hunting.hunt import Hunt
from bot.inquiry.hunting.track import Track, line_of
from bot.inquiry.proof.doubts import check_doubtful
from bot.inquiry.proof.rule import prove
from bot.inquiry.signals import Drifted, Halted
from bot.record.bisection import Progress
from bot.record.verdict import ChainLink, Finding, Verdict
from bot.search.metric import BATCH


def answer(hunt: Hunt) -> Verdict:
    track = hunt.track()
    if track.target.worse:
        return _slowdowns(hunt)
    found = _lasting(hunt)
    seen = [track.best(at)[1] for at in track.visited]
    if found.kind in ("range", "not_reproduced") and not any(each.failures for each in seen):
        return _never_seen(found)
    verdict = checked(hunt, found)
    if verdict.kind == "range" and not any(each.passes for each in seen):
        verdict = verdict.but(reason="No commit was seen to pass, so there may be no such commit at all.")
    if unjudged := [at for at in undoers(track, found.step) if not _fails_from(track, at)]:
        undoer = track.line.commits[unjudged[0]].sha[:10]
        note = f"{undoer} undoes it and could not be judged, so this commit may not be what breaks the bad end."
        verdict = verdict.but(notes=(note,))
    return verdict.but(chain=_chain(track, verdict))


def checked(hunt: Hunt, found: Boundary) -> Verdict:
    """A boundary once the failures in its way were tried again, and its proof was made."""
    check_doubtful(found)
    candidates = list(found.positions) if hunt.name else []
    return prove(found, Progress(activity="Repeating the proof", line=hunt.name, candidates=candidates))


def _slowdowns(hunt: Hunt) -> Verdict:
    """Every step for the worse that lasts to the bad end and holds when measured again. The largest is the answer."""
    track, found = hunt.track(), hunt.run()
    if found.kind == "not_reproduced":
        return found.unproven("The metric is no worse at the bad end than at the good end.")
    if found.slowdown is None:
        raise hunt.case.halt("No two commits could be measured, as the build or the test fails; see the trials' logs.")
    undoing = [track.next_subject(at) for each in (found, *found.smaller) for at in undoers(track, each.step)]
    sample(hunt.case, undoing, track.target, BATCH, "Checking that the step outlasts a revert")
    verdict = checked(hunt, found)
    steps = {found.positions[0]: verdict}
    for smaller in found.smaller:
        # The largest step held, so a smaller one that does not is no reason to doubt the machine.
        with suppress(Drifted, Halted):
            steps[smaller.positions[0]] = checked(hunt, smaller)
    return verdict.but(breaks=tuple(steps[at].as_finding() for at in sorted(steps) if steps[at].candidates))


def _lasting(hunt: Hunt) -> Boundary:
    """If a later commit undoes the one found and cures the failure, another breaks the bad end: the hunt goes on."""
    track, found = hunt.track(), None
    # Commits that were found at an earlier step come first: what was learnt beyond their cure would mislead the hunt.
    for at in reversed(track.visited):
        if at and not found and hunt.line.change_at(at).sha in hunt.case.history.fates:
            found = _after_cure(hunt, at)
    found = found or hunt.run()
    while found.sides and (later := _after_cure(hunt, found.positions[-1], found.positions[:-1])):
        found = later
    return found


def undoers(track: Track, at: int | None, hidden: Sequence[int] = ()) -> list[int]:
    """The later positions that revert the commit at `at`, by their message or by their diff."""
    if not at:
        return []
    line = track.line
    by_diff = map(line.position_of, track.case.fate(line, at, track.best(at)[1].failure).undone_by)
    by_message = map(line.reverts.get, (at, *hidden))
    return sorted({position for position in (*by_message, *by_diff) if position and at < position <= track.end})


def _after_cure(hunt: Hunt, at: int, hidden: Sequence[int] = ()) -> Boundary | None:
    """The boundary beyond a commit that undoes the one at `at` and no longer fails. None if the failure lasts.

    `hidden` are the positions just before `at` that cannot be judged, and so may be to blame in its place.
    """
    line, track = hunt.line, hunt.track()
    failing, seen = track.best(at)
    for undone_at in undoers(track, at, hidden) if seen.failures else ():
        # On this line of two, a step means that the undoing commit is free of the failure.
        pair = line_of((track.next_subject(undone_at), failing), (line.commits[undone_at], line.commits[at]), line)
        check = Hunt(hunt.case, pair, "Checking that the failure outlasts a revert", target=hunt.target).run()
        if check.kind in ("already_broken", "flaky", "not_reproduced"):
            check_doubtful(check)
            continue
        if undone_at == line.size and check.step:
            return replace(Boundary.on(track, "not_reproduced"), good=None)
        if undone_at < line.size:
            later = replace(hunt, start=undone_at, activity="Searching after a revert").run()
            # A cured commit does not explain the flake that is left after its cure.
            if later.kind not in ("already_broken", "flaky") or (later.kind == "flaky" and check.step):
                return later
    return None


def _never_seen(found: Boundary) -> Verdict:
    track = found.track
    track.visit(track.end, "Building the bad end")
    bad_end = track.evidence(track.end)
    if bad_end and (bad_end.passes or (bad_end.failure and track.target.failures)):
        found, reason = replace(found, kind="not_reproduced", positions=(), bad=bad_end), None
    else:
        last_pass = max((at for at in track.visited if track.best(at)[1].passes), default=0)
        found = Boundary.on(track, "range", range(last_pass + 1, track.end + 1))
        reason = "No failure was seen: every commit that was tried here was skipped."
    check_doubtful(found)
    return found.unproven(reason)


def _fails_from(track: Track, first: int) -> bool:
    return any(track.best(at)[1].failures for at in track.visited if at >= first)


def _chain(track: Track, finding: Finding) -> tuple[ChainLink, ...]:
    """Each reverted commit that was seen to bring the target in."""
    commits, chain = track.line.commits, []
    for at, undone_at in sorted(track.line.reverts.items()):
        is_answer = commits[at] == finding.commit
        if _fails_from(track, undone_at) if is_answer else _brings_in(track, at):
            chain.append(ChainLink(commit=commits[at], reverted_by=commits[undone_at], cured=not is_answer))
    return tuple(chain)


def _brings_in(track: Track, at: int) -> bool:
    if at not in track.visited:
        return False
    parent, commit = track.best(at - 1)[1], track.best(at)[1]
    needed = 2 if track.target.repeatable else 1  # One failure of a test may be a flake.
    return parent.passes > 0 and not parent.failures and commit.failures >= needed
