"""Which commit broke it: one of XLA's, one of the consumer's, or none."""

from collections.abc import Sequence
from functools import partial

from bot.history.ends import resolve_ends
from bot.history.lines import lay_out_xla
from bot.history.pin_updates import earlier_states
from bot.history.sources import Sources
from bot.inquiry.case import Case
from bot.inquiry.hunting.adapting import xla_hunt
from bot.inquiry.hunting.hunt import Hunt, compare
from bot.inquiry.proof.doubts import check_doubtful
from bot.inquiry.proof.rule import come_and_go, patch_stopped_applying, prove
from bot.inquiry.questions.answering import answer, undoers
from bot.inquiry.questions.commands import require_command
from bot.inquiry.questions.consumer import brought_in, consumer_hunt, consumer_line, inside_update, on_the_way
from bot.inquiry.signals import Halted
from bot.record.history import XLA, Line
from bot.record.verdict import Evidence, Finding, Verdict
from workers.diagnosis import passed

_WITHOUT = "Trying the old pin without the other changes"


def xla_line(case: Case) -> Line:
    """XLA's commits between the ends. Laying them out also tells whether a patch is what fails."""
    return case.line(XLA, partial(lay_out_xla, ends=case.ends, consumer=consumer_line(case)))


def find_culprit(case: Case) -> Verdict:
    if case.ends.good is None:
        return _step_back(case)
    line, consumer = xla_line(case), consumer_line(case)
    if case.ends.patch_failure:
        return patch_stopped_applying(case, line, case.ends.patch_failure)
    own = consumer_hunt(case, consumer, line) if consumer else None
    updates = consumer.pin_updates_on(line) if consumer else {}
    if case.ends.good == case.ends.bad and not updates:
        return on_the_way(own) or _as_environment(case, _settled(own or Hunt(case, line, name=XLA)))
    # With one pin update, XLA is the likelier cause and is searched first. With more, one must be chosen first.
    if own and len(updates) > 1 and (inside := _consumer_first(own, line)):
        return inside
    hunt = xla_hunt(case, line)
    verdict = _settled(hunt)
    if verdict.kind in ("already_broken", "range") and (inner := on_the_way(own)):
        return inner
    if verdict.cause is None and (verdict.kind in ("already_broken", "flaky") or hunt.track.target.worse):
        verdict = _try_without_the_changes(case, verdict, hunt.track.evidence(0))
    good, bad = verdict.good_side, verdict.bad_side
    mixed_trees = verdict.kind == "range" and good and bad and good.subject.tree != bad.subject.tree
    several = own and (own.line.size > 1 or (case.request.is_nightly and verdict.cause))
    if own and several and (verdict.cause == "consumer" or mixed_trees):
        found = own.run()
        if found.positions and (verdict.cause or updates.keys().isdisjoint(found.positions)):
            return _with_steps(answer(own), verdict.breaks)
    if verdict.cause != "consumer" or verdict.proven_on or not (good and bad):
        return verdict
    # That the consumer's changes as a whole are at fault is a claim like any other.
    shown = come_and_go(compare(case, good.subject, bad.subject, _WITHOUT))
    verdict = verdict.but(proven_on=shown.proven_on, proof_order=shown.proof_order)
    return verdict if shown.proven_on else verdict.but(cause=None, reason=shown.reason)


def _settled(hunt: Hunt) -> Verdict:
    """A hunt's verdict, once neither a wrong command nor a test that always failed stands in its way."""
    require_command(hunt.track)
    verdict = answer(hunt)
    look_past_old_failures(hunt.case, verdict)
    return verdict


def look_past_old_failures(case: Case, verdict: Verdict) -> None:
    """Seek only the target's tests that the good end was seen to pass, as one that always failed hides them."""
    if verdict.kind == "already_broken" and verdict.good_side:
        logs = [log for trial in case.trials_of(verdict.good_side.subject) for log in trial.diagnoses]
        case.narrow_target(lambda failure: any(passed(log, failure) for log in logs))


def _as_environment(case: Case, verdict: Verdict) -> Verdict:
    """A nightly's good end passed once. If it fails now, neither XLA nor the consumer is at fault."""
    changed = verdict.kind == "already_broken" and case.request.is_nightly
    return verdict.but(cause="environment") if changed else verdict


def _consumer_first(own: Hunt, line: Line) -> Verdict | None:
    """Search the consumer's commits, then the XLA range of the pin update found. None if that settles nothing."""
    require_command(own.track)
    found = own.run()
    if (brought := brought_in(found, line)) is None:
        return None
    inside = inside_update(found, line)
    at = line.position_of(inside.commit.sha) if inside and inside.commit else None
    if any(undone_at >= brought.stop for undone_at in undoers(Hunt(own.case, line).track, at)):
        # A later update brings in a revert, and only a search of the whole range can go on past it.
        return None
    if not (inside and inside.commit):
        inside = on_the_way(own) or inside
    if inside is None:
        return _as_environment(own.case, _settled(own))
    for step in found.smaller:
        other = inside_update(step, line) or prove(step)
        inside = _with_steps(inside, other.breaks or [other.as_finding()])
    return inside


def _with_steps(verdict: Verdict, others: Sequence[Finding]) -> Verdict:
    """A metric may have got worse in several places."""
    return verdict.but(breaks=(*verdict.breaks, *(other for other in others if other.slowdown and other.candidates)))


def _try_without_the_changes(case: Case, verdict: Verdict, old_pin: Evidence | None) -> Verdict:
    """XLA's commits do not explain it. Either the consumer's changes do, or the last good state fails by now."""
    last_good = case.ends.good_subject
    if last_good is None or old_pin is None or case.ends.base is None:
        return verdict
    has_changes = case.ends.other_changes or old_pin.subject.patches != last_good.patches
    if verdict.kind != "already_broken" and not has_changes:
        return verdict
    if old_pin.subject != last_good:
        check = compare(case, last_good, old_pin.subject, _WITHOUT)
        if check.kind == "range":
            check_doubtful(check)
        xlas_share = abs(verdict.slowdown.size) if verdict.slowdown else 0
        if check.sides and (check.slowdown is None or abs(check.slowdown.size) > xlas_share):
            good, bad = (side.but(commit=old_pin.commit) for side in check.sides)
            found = Verdict(kind="already_broken", cause="consumer", url=verdict.url, failure=verdict.failure)
            found = found.but(good_side=good, bad_side=bad, slowdown=check.slowdown, breaks=verdict.breaks)
            return found.noting(*verdict.notes)
        if check.kind != "already_broken":
            return verdict
    return _as_environment(case, verdict)


def _step_back(case: Case) -> Verdict:
    """No passing run is known, so try the consumer as it was ever more pin updates ago."""
    failing = case.ends.bad_subject
    assert failing
    read = partial(earlier_states, failing=failing)
    states = case.need_field("the earlier pins", case.history, "earlier_states", read)
    oldest, verdict = failing, None
    for state in states:
        check = compare(case, state.subject, failing, f"Trying the pin of {state.updates_back} updates ago")
        if check.step:
            # This gives the range a good end, so the inquiry does not come back here.
            raise case.lacking("the pins of that state", partial(_set_ends, base=state.subject.tree, head=oldest.tree))
        if check.kind in ("not_reproduced", "flaky"):
            return check.unproven().but(url=case.ends.upstream)
        if check.kind == "already_broken":
            oldest = state.subject
            ago = f"{state.updates_back} pin updates ago, the furthest that was tried"
            verdict = check.unproven(f"It also fails as the consumer was {ago}.").but(url=case.ends.upstream)
    if verdict is None:
        raise Halted("No run and no earlier pin is known to pass; give a good commit, as in `/bisect GOOD..BAD`.")
    return verdict


def _set_ends(sources: Sources, base: str | None, head: str | None) -> None:
    sources.history.ends = resolve_ends(sources, base, head)
