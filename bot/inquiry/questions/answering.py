"""From a hunt to a verdict: find the change that lasts to the bad end, and prove it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from bot.inquiry.dispatch.ask import sample
from bot.inquiry.hunting.boundary import Boundary
from bot.inquiry.hunting.hunt import Hunt
from bot.inquiry.hunting.track import Track, line_of
from bot.inquiry.proof.doubts import check_doubtful
from bot.inquiry.proof.rule import come_and_go, prove
from bot.inquiry.signals import Drifted, Halted
from bot.record.verdict import ChainLink, Finding, Verdict
from bot.search.metric import BATCH

_OUTLASTING = "Checking that it outlasts a revert"


def answer(hunt: Hunt) -> Verdict:
    track = hunt.track
    if track.target.worse:
        return _slowdowns(hunt.run())
    found = _lasting(hunt)
    seen = [track.best(at)[1] for at in track.visited]
    if found.kind in ("range", "not_reproduced") and not any(each.failures for each in seen):
        return _never_seen(found)
    verdict = prove(found)
    if verdict.kind == "range" and not any(each.passes for each in seen):
        verdict = verdict.but(reason="No commit was seen to pass, so there may be no such commit at all.")
    if unjudged := [at for at in undoers(track, found.step) if not _fails_from(track, at)]:
        undoer = track.line.commits[unjudged[0]].sha[:10]
        note = f"{undoer} undoes it and could not be judged, so this commit may not be what breaks the bad end."
        verdict = verdict.noting(note)
    return verdict.but(chain=_chain(track, verdict))


def _slowdowns(found: Boundary) -> Verdict:
    """Every step for the worse that lasts to the bad end and holds when measured again. The largest is the answer."""
    track = found.track
    if found.kind == "not_reproduced":
        return found.unproven("The metric is no worse at the bad end than at the good end.")
    if found.slowdown is None:
        raise Halted("No two commits could be measured, as the build or the test fails; see the trials' logs.")
    undoing = [track.next_subject(at) for each in (found, *found.smaller) for at in undoers(track, each.step)]
    sample(track.case, undoing, track.target, BATCH, _OUTLASTING)
    steps = {found.positions[0]: _prove_slowdown(found)}
    for smaller in found.smaller:
        # The largest step held, so a smaller one that does not is no reason to doubt the machine.
        with suppress(Drifted, Halted):
            steps[smaller.positions[0]] = _prove_slowdown(smaller)
    breaks = tuple(steps[at].as_finding() for at in sorted(steps) if steps[at].candidates)
    return steps[found.positions[0]].but(breaks=breaks)


def _prove_slowdown(found: Boundary) -> Verdict:
    track, rest = found.track, range(found.positions[0], found.track.end + 1)
    for undone_at in undoers(track, found.step):
        if not _outlasts(found, undone_at):
            step, undoer = (track.line.commits[at].sha[:10] for at in (found.positions[0], undone_at))
            reason = f"It gets worse at {step}, but {undoer} undoes that, and the step was not seen to outlast it."
            return Boundary.on(track, "range", rest).unproven(reason).but(slowdown=found.slowdown)
    return prove(found)


def _outlasts(found: Boundary, undone_at: int) -> bool:
    """That a failure outlasts the undoing of its cause is a claim too, since one failure there may be an accident."""
    if (later := found.track.evidence(undone_at)) is None or (found.slowdown and not later.values):
        return False
    return bool(come_and_go(replace(found, bad=later), _OUTLASTING, brief=True).proven_on)


def _lasting(hunt: Hunt) -> Boundary:
    """If a later commit undoes the one found and cures the failure, another breaks the bad end: the hunt goes on."""
    # Commits that were found at an earlier step come first: what was learnt beyond their cure would mislead the hunt.
    earlier = [at for at in hunt.track.visited if at and hunt.line.change_at(at).sha in hunt.case.history.fates]
    cured = (_after_cure(hunt, Boundary.on(hunt.track, "step", [at])) for at in reversed(earlier))
    found = next(filter(None, cured), None) or hunt.run()
    while found.sides and (later := _after_cure(hunt, found)):
        found = later
    return found


def undoers(track: Track, at: int | None, hidden: Sequence[int] = ()) -> list[int]:
    """The later positions that revert the commit at `at`, by their message or by their diff.

    `hidden` are the positions just before it that cannot be judged, and so may be to blame in its place.
    """
    if not at:
        return []
    line = track.line
    by_diff = map(line.position_of, track.case.fate(line, at, track.best(at)[1].failure).undone_by)
    by_message = map(line.reverts.get, (at, *hidden))
    return sorted({position for position in (*by_message, *by_diff) if position and at < position <= track.end})


def _after_cure(hunt: Hunt, found: Boundary) -> Boundary | None:
    """The boundary beyond a commit that undoes the one found and no longer fails. None if the failure lasts."""
    line, track, (*hidden, at) = hunt.line, hunt.track, found.positions
    failing, seen = track.best(at)
    for undone_at in undoers(track, at, hidden) if seen.failures else ():
        # On this line of two, a step means that the undoing commit is free of the failure.
        pair = line_of((track.next_subject(undone_at), failing), (line.commits[undone_at], line.commits[at]), line)
        check = Hunt(hunt.case, pair, _OUTLASTING, target=hunt.target).run()
        if not check.positions:
            # It fails there too. If that cannot be shown again, the cause may as well lie after the undoing commit.
            if not found.sides or _outlasts(found, undone_at):
                continue
            return Boundary.on(track, "range", range(found.positions[0], track.end + 1))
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
