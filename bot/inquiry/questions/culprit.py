"""Which commit broke it: one of XLA's, one of the consumer's, or none."""

from functools import partial

from bot.history.ends import resolve_ends
from bot.history.lines import lay_out_xla
from bot.history.pin_updates import earlier_states
from bot.inquiry.case import Case
from bot.inquiry.hunting.adapting import xla_hunt
from bot.inquiry.hunting.hunt import Hunt, compare
from bot.inquiry.questions.commands import require_command
from bot.inquiry.questions.consumer import consumer_hunt, consumer_line
from bot.inquiry.questions.lasting import prove, undoers
from bot.inquiry.signals import NewTarget
from bot.record.history import XLA, Line, PatchFailure, PinnedState
from bot.record.verdict import Evidence, Finding, Verdict, as_verdict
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
        verdict = _settled(case, consumer_hunt(case, consumer, line) if consumer else Hunt(case, line, name=XLA))
        return _as_environment(case, verdict)
    # With one pin update, XLA is the likelier cause and is searched first. With more, one must be chosen first.
    if consumer and len(updates) > 1 and (verdict_inside := _inside_an_update(case, consumer, line)):
        return verdict_inside
    verdict = _settled(case, xla_hunt(case, line))
    if verdict.kind == "already_broken" and verdict.cause is None:
        verdict = _find_cause(case, verdict)
    mixed_trees = (
        verdict.good_side and verdict.bad_side and verdict.good_side.subject.tree != verdict.bad_side.subject.tree
    )
    doubtful = verdict.cause == "consumer" or (mixed_trees and verdict.kind in ("culprit", "range"))
    if consumer and doubtful and (consumer.size > 1 or (case.request.is_nightly and verdict.cause)):
        hunt = consumer_hunt(case, consumer, line)
        found = hunt.run()
        if found.candidates and (verdict.cause or not _updates_among(found, consumer, updates)):
            return prove(hunt)
    return verdict


def _settled(case: Case, hunt: Hunt) -> Verdict:
    """A hunt's verdict, once neither a wrong command nor a test that always failed stands in its way."""
    require_command(hunt.track())
    verdict = prove(hunt)
    if verdict.kind == "already_broken" and (newer := newer_failures(case, verdict)):
        raise NewTarget(newer)
    return verdict


def _as_environment(case: Case, verdict: Verdict) -> Verdict:
    """A nightly's good end passed once. If it fails now, neither XLA nor the consumer is at fault."""
    changed = verdict.kind == "already_broken" and case.request.is_nightly
    return as_verdict(verdict, cause="environment") if changed else verdict


def _updates_among(found: Finding, consumer: Line, updates: dict[int, range]) -> list[int]:
    return [at for at in updates if consumer.commits[at].sha in found.candidates]


def _inside_an_update(case: Case, consumer: Line, line: Line) -> Verdict | None:
    """Search the consumer's commits, then the XLA range of the pin update found. None if that settles nothing."""
    hunt, updates = consumer_hunt(case, consumer, line), consumer.pin_updates_on(line)
    require_command(hunt.track())
    found = hunt.run()
    if not (landed := _updates_among(found, consumer, updates)) or (found.commit and not updates[landed[0]]):
        return _as_environment(case, _settled(case, hunt))
    if not all(updates[at] for at in landed):
        return None
    first, last = min(updates[at].start for at in landed), max(updates[at].stop for at in landed)
    verdict = prove(Hunt(case, line, "Searching inside the pin update", XLA, start=first - 1, end=last - 1))
    if any(at >= last for at in undoers(Hunt(case, line).track(), verdict)):
        # A later update brings in a revert, and only a search of the whole range can go on past it.
        return None
    if verdict.kind in ("culprit", "range") and found.commit:
        return as_verdict(verdict, notes=(f"The consumer took it in with its pin update {found.commit.sha[:10]}.",))
    return verdict if verdict.kind == "culprit" else _settled(case, hunt)


def newer_failures(case: Case, verdict: Finding) -> Diagnosis | None:
    """The target's tests that the good end was seen to pass. One that always failed must not hide them."""
    logs = case.logs(verdict.good_side)
    return case.part_of_target(lambda failure: any(passed(log, failure) for log in logs))


def _find_cause(case: Case, verdict: Verdict) -> Verdict:
    """The good pin fails too. Either the consumer's own changes do it, or the last good state fails by now."""
    last_good, failing = case.ends.good_subject, verdict.good_side
    if last_good is None or failing is None or case.ends.base is None:
        return verdict
    if failing.subject != last_good:
        check = compare(case, last_good, failing.subject, "Trying the old pin without the other changes")
        if check.kind == "culprit" and check.good_side:
            passing = check.good_side.but(commit=failing.commit)
            return as_verdict(verdict, cause="consumer", good_side=passing, bad_side=failing)
        if check.kind != "already_broken":
            return verdict
    return _as_environment(case, verdict)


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
        if check.kind == "culprit":
            # This gives the range a good end, so the inquiry does not come back here.
            read = partial(resolve_ends, base=state.subject.tree, head=oldest.tree)
            raise case.lacking("the pins of that state", read, case.keep_ends)
        if check.kind in ("not_reproduced", "flaky"):
            return as_verdict(check, url=case.ends.upstream)
        if check.kind == "already_broken":
            oldest = state.subject
            reason = (
                f"It also fails as the consumer was {state.updates_back} pin updates ago, the furthest that was tried."
            )
            verdict = as_verdict(check, url=case.ends.upstream, reason=reason)
    if verdict is None:
        raise case.halt("No run and no earlier pin is known to pass; give a good commit, as in `/bisect GOOD..BAD`.")
    return verdict


def patch_stopped_applying(case: Case, line: Line, failure: PatchFailure) -> Verdict:
    """Whether the patch applies is already known for every commit, so nothing is built."""
    if case.bisection.target != failure.diagnosis:
        raise NewTarget(failure.diagnosis)
    fitting = [index for index, stretch in enumerate(line.stretches) if failure.name not in stretch.rejected]

    def side(position: int, *, applies: bool) -> Evidence:
        commit, subject = line.commits[position], line.subjects(position)[0]
        shown = None if applies else failure.diagnosis.key
        return Evidence(commit=commit, subject=subject, passes=int(applies), failures=int(not applies), failure=shown)

    common = Verdict(kind="already_broken", url=line.url, failure=failure.diagnosis.key)
    if not fitting:
        reason = f"The patch {failure.name} applies to no commit of the range; update the patch."
        return as_verdict(common, reason=reason, good_side=side(0, applies=False))
    at = line.stretches[fitting[-1] + 1].start
    return as_verdict(
        common,
        kind="fix" if line.newest_first else "culprit",
        commit=line.change_at(at),
        candidates=(line.change_at(at).sha,),
        good_side=side(at - 1, applies=True),
        bad_side=side(at, applies=False),
        reason=f"The patch {failure.name} stops applying here; update it, or drop it if XLA now holds its change.",
    )
