"""Which commit broke it: one of XLA's, one of the consumer's, or none."""

from collections.abc import Sequence
from functools import partial

from bot.history.ends import resolve_ends
from bot.history.lines import lay_out_xla
from bot.history.pin_updates import earlier_states
from bot.inquiry.case import Case
from bot.inquiry.hunting.adapting import xla_hunt
from bot.inquiry.hunting.boundary import Boundary
from bot.inquiry.hunting.hunt import Hunt, compare
from bot.inquiry.proof.doubts import check_doubtful
from bot.inquiry.proof.patches import patch_stopped_applying
from bot.inquiry.proof.rule import come_and_go
from bot.inquiry.questions.answering import answer, checked, undoers
from bot.inquiry.questions.commands import require_command
from bot.inquiry.questions.consumer import consumer_hunt, consumer_line
from bot.inquiry.questions.projects import further_in
from bot.inquiry.signals import NewTarget
from bot.record.bisection import Progress
from bot.record.history import XLA, Line, PatchFailure, PinnedState
from bot.record.verdict import Evidence, Finding, Verdict
from workers.diagnosis import Diagnosis, passed


def xla_line(case: Case) -> Line:
    """XLA's commits between the ends. Laying them out also tells whether a patch is what fails."""
    ends, consumer = case.ends, consumer_line(case)

    def keep(found: tuple[Line, PatchFailure | None]) -> None:
        case.history.lines[XLA] = found[0]
        case.keep_ends(ends.but(patch_failure=found[1]))

    return case.need(
        "the history of XLA", case.history.lines.get(XLA), partial(lay_out_xla, ends=ends, consumer=consumer), keep
    )


def find_culprit(case: Case) -> Verdict:
    if case.ends.good is None:
        return _step_back(case)
    line = xla_line(case)
    if case.ends.patch_failure:
        return patch_stopped_applying(case, line, case.ends.patch_failure)
    consumer = consumer_line(case)
    updates = consumer.pin_updates_on(line) if consumer else {}
    if case.ends.good == case.ends.bad and not updates:
        hunt = consumer_hunt(case, consumer, line) if consumer else Hunt(case, line, name=XLA)
        return _on_the_way(case, consumer, line) or _as_environment(case, _settled(case, hunt))
    # With one pin update, XLA is the likelier cause and is searched first. With more, one must be chosen first.
    if consumer and len(updates) > 1 and (verdict_inside := _consumer_first(case, consumer, line)):
        return verdict_inside
    hunt = xla_hunt(case, line)
    verdict = _settled(case, hunt)
    if (
        not verdict.commit
        and verdict.kind in ("already_broken", "range")
        and (inner := _on_the_way(case, consumer, line))
    ):
        return inner
    if verdict.cause is None and (verdict.kind in ("already_broken", "flaky") or hunt.track().target.worse):
        verdict = _try_without_the_changes(case, verdict, hunt.track().evidence(0))
    good, bad = verdict.good_side, verdict.bad_side
    mixed_trees = verdict.kind == "range" and good and bad and good.subject.tree != bad.subject.tree
    several = consumer and (consumer.size > 1 or (case.request.is_nightly and verdict.cause))
    if consumer and several and (verdict.cause == "consumer" or mixed_trees):
        own = consumer_hunt(case, consumer, line)
        found = own.run()
        if found.positions and (verdict.cause or updates.keys().isdisjoint(found.positions)):
            return _with_steps(answer(own), verdict.breaks)
    return _with_proven_cause(hunt, verdict)


def _on_the_way(case: Case, consumer: Line | None, line: Line) -> Verdict | None:
    """A culprit that the consumer took in by moving a project between itself and XLA."""
    good, bad = case.ends.good_subject, case.ends.bad_subject
    if not (consumer and good and bad) or good.on_the_way == bad.on_the_way:
        return None
    hunt = consumer_hunt(case, consumer, line)
    require_command(hunt.track())
    sides = hunt.run().sides
    return further_in(case, sides[0].subject, sides[1].subject) if sides else None


def _settled(case: Case, hunt: Hunt) -> Verdict:
    """A hunt's verdict, once neither a wrong command nor a test that always failed stands in its way."""
    require_command(hunt.track())
    verdict = answer(hunt)
    if verdict.kind == "already_broken" and (newer := newer_failures(case, verdict)):
        raise NewTarget(newer)
    return verdict


def _as_environment(case: Case, verdict: Verdict) -> Verdict:
    """A nightly's good end passed once. If it fails now, neither XLA nor the consumer is at fault."""
    changed = verdict.kind == "already_broken" and case.request.is_nightly
    return verdict.but(cause="environment") if changed else verdict


def _consumer_first(case: Case, consumer: Line, line: Line) -> Verdict | None:
    """Search the consumer's commits, then the XLA range of the pin update found. None if that settles nothing."""
    hunt = consumer_hunt(case, consumer, line)
    require_command(hunt.track())
    found = hunt.run()
    brought = _brought_in(found, line)
    if brought is None:
        return None
    inside = _inside(found, line, brought)
    at = line.position_of(inside.commit.sha) if inside and inside.commit else None
    if any(undone_at >= brought.stop for undone_at in undoers(Hunt(case, line).track(), at)):
        # A later update brings in a revert, and only a search of the whole range can go on past it.
        return None
    if not (inside and inside.commit):
        inside = _on_the_way(case, consumer, line) or inside
    verdict = inside or _as_environment(case, _settled(case, hunt))
    if inside:
        for step in found.smaller:
            other = _inside(step, line, _brought_in(step, line) or range(0)) or checked(hunt, step)
            verdict = _with_steps(verdict, other.breaks or [other.as_finding()])
    return verdict


def _brought_in(found: Boundary, line: Line) -> range | None:
    """The positions of XLA's line that the consumer's commits at a boundary bring in. None if they are not in a row."""
    updates = found.track.line.pin_updates_on(line)
    spans = [updates[at] for at in found.positions if at in updates]
    if not any(spans) and (found.step or not spans):
        return range(0)
    return range(min(span.start for span in spans), max(span.stop for span in spans)) if all(spans) else None


def _inside(found: Boundary, line: Line, brought: range) -> Verdict | None:
    """What a search of the XLA commits that were `brought` in finds, if it says more than the consumer's boundary."""
    if not brought:
        return None
    activity = "Searching inside the pin update"
    verdict = answer(Hunt(found.track.case, line, activity, XLA, start=brought.start - 1, end=brought.stop - 1))
    if verdict.kind in ("culprit", "range") and found.step:
        update = found.track.line.commits[found.step].sha[:10]
        return verdict.noting(f"The consumer took it in with its pin update {update}.")
    return verdict if verdict.kind == "culprit" else None


def _with_steps(verdict: Verdict, others: Sequence[Finding]) -> Verdict:
    """A metric may have got worse in several places."""
    return verdict.but(breaks=(*verdict.breaks, *(other for other in others if other.slowdown and other.candidates)))


def newer_failures(case: Case, verdict: Finding) -> Diagnosis | None:
    """The target's tests that the good end was seen to pass. One that always failed must not hide them."""
    logs = case.logs(verdict.good_side)
    return case.part_of_target(lambda failure: any(passed(log, failure) for log in logs))


def _try_without_the_changes(case: Case, verdict: Verdict, old_pin: Evidence | None) -> Verdict:
    """XLA's commits do not explain it. Either the consumer's changes do, or the last good state fails by now."""
    last_good = case.ends.good_subject
    if last_good is None or old_pin is None or case.ends.base is None:
        return verdict
    if (
        verdict.kind != "already_broken"
        and not case.ends.other_changes
        and old_pin.subject.patches == last_good.patches
    ):
        return verdict
    if old_pin.subject != last_good:
        check = compare(case, last_good, old_pin.subject, "Trying the old pin without the other changes")
        if check.kind == "range":
            check_doubtful(check)
        xlas_share = abs(verdict.slowdown.size) if verdict.slowdown else 0
        if check.sides and (check.slowdown is None or abs(check.slowdown.size) > xlas_share):
            good, bad = (side.but(commit=old_pin.commit) for side in check.sides)
            found = Verdict(kind="already_broken", cause="consumer", url=verdict.url, good_side=good, bad_side=bad)
            return found.but(
                failure=verdict.failure, slowdown=check.slowdown, breaks=verdict.breaks, notes=verdict.notes
            )
        if check.kind != "already_broken":
            return verdict
    return _as_environment(case, verdict)


def _with_proven_cause(hunt: Hunt, verdict: Verdict) -> Verdict:
    """That the consumer's changes as a whole are at fault is a claim like any other."""
    good, bad = verdict.good_side, verdict.bad_side
    if verdict.cause != "consumer" or verdict.proven_on or not (good and bad):
        return verdict
    shown = come_and_go(hunt.track(), good, bad, Progress(activity="Repeating the proof"))
    if shown.machine is None:
        return verdict.but(cause=None, reason=shown.failed_because)
    return verdict.but(proven_on=shown.machine, proof_order=shown.order)


def _step_back(case: Case) -> Verdict:
    """No passing run is known, so try the consumer as it was ever more pin updates ago."""
    failing = case.ends.bad_subject
    assert failing

    def keep(found: list[PinnedState]) -> None:
        case.history.earlier_states = found

    states = case.need("the earlier pins", case.history.earlier_states, partial(earlier_states, failing=failing), keep)
    oldest, verdict = failing, None
    for state in states:
        check = compare(case, state.subject, failing, f"Trying the pin of {state.updates_back} updates ago")
        if check.step:
            # This gives the range a good end, so the inquiry does not come back here.
            read = partial(resolve_ends, base=state.subject.tree, head=oldest.tree)
            raise case.lacking("the pins of that state", read, case.keep_ends)
        if check.kind in ("not_reproduced", "flaky"):
            return check.unproven().but(url=case.ends.upstream)
        if check.kind == "already_broken":
            oldest = state.subject
            reason = (
                f"It also fails as the consumer was {state.updates_back} pin updates ago, the furthest that was tried."
            )
            verdict = check.unproven(reason).but(url=case.ends.upstream)
    if verdict is None:
        raise case.halt("No run and no earlier pin is known to pass; give a good commit, as in `/bisect GOOD..BAD`.")
    return verdict
