"""How to get past a culprit: what history offers, and on request, a patch that is seen to work."""

from functools import partial

from bot.history.explanations import keep_adaptation
from bot.history.later_commits import aftermath_of, diff_between, transplanted_diff
from bot.history.lines import VERIFY
from bot.inquiry.case import Case
from bot.inquiry.dispatch.ask import visit
from bot.inquiry.hunting.hunt import compare
from bot.inquiry.proof.rule import come_and_go
from bot.inquiry.questions.breaks import undo_name
from bot.record.history import XLA, Subject
from bot.record.verdict import Verdict, Workaround
from workers.git.repository import Commit


def with_aftermath(case: Case, verdict: Verdict) -> Verdict:
    if verdict.begins_at is None or verdict.repository != XLA:
        return verdict
    commit, is_fix = verdict.begins_at.sha, verdict.kind == "fix"
    target = None if case.ends.patch_failure else case.bisection.target
    read = partial(aftermath_of, ends=case.ends, commit=commit, side=verdict.bad_side, target=target, is_fix=is_fix)
    aftermath = case.need("what came after the commit", case.history.aftermaths, commit, read)
    return verdict.but(aftermath=aftermath, newest_pass=None if is_fix else _newest_pass(case, verdict))


def _newest_pass(case: Case, verdict: Verdict) -> Commit | None:
    """The parent of a culprit, if it passed in full with the consumer as it is."""
    sides = (finding.good_side for finding in (verdict, *verdict.breaks[:1]) if finding.commit)
    return next((it.commit for it in sides if it and not (it.scope or case.history.is_adapted(it.subject))), None)


def try_workarounds(case: Case, verdict: Verdict) -> Verdict:
    aftermath, commit = verdict.aftermath, verdict.begins_at
    if not (case.request.workaround and aftermath and commit) or case.ends.patch_failure:
        return verdict
    bad = _bad_pin(case)
    fix = commit if verdict.kind == "fix" else aftermath.likely_fix
    tried = [] if verdict.kind == "fix" else _adapt(case, verdict, bad, commit)
    if fix and not any(attempt.patch for attempt in tried):
        tried.append(_transplant(case, bad, fix, revert=False))
    if verdict.kind != "fix" and not any(attempt.patch for attempt in tried):
        tried.append(_transplant(case, bad, commit, revert=True))
        if not tried[-1].patch and (undone := _undoing_that_passed(case, verdict, bad)) and undone.patch:
            tried[-1] = undone
    return verdict.but(workarounds=tuple(tried), notes=(*verdict.notes, *_left_out(case, bad)))


def _adapt(case: Case, verdict: Verdict, bad: Subject, commit: Commit) -> list[Workaround]:
    """Try the patch that makes the consumer follow XLA's moves, if the culprit is one of them."""
    if not (bad.tree and verdict.aftermath and any(change.in_consumer for change in verdict.aftermath.api_changes)):
        return []
    read = partial(keep_adaptation, ends=case.ends, bad=bad, culprit=commit.sha)
    patch = case.need_field("the patch that adapts the consumer", case.history, "adaptation", read)
    return [_try(case, bad, Workaround(kind="adapt", commit=commit, outcome="fails"), patch)] if patch else []


def _bad_pin(case: Case) -> Subject:
    """The consumer's head on the bad pin, with the patches that the search found to apply there."""
    head = case.ends.bad_subject
    assert head
    lines = filter(None, map(case.history.lines.get, (XLA, VERIFY)))
    subjects = (subject for line in lines for subject in line.subjects(line.size))
    return next((subject for subject in subjects if subject.but(patches=head.patches) == head), head)


def _left_out(case: Case, bad: Subject) -> list[str]:
    wanted = case.ends.bad_subject.patches if case.ends.bad_subject else ()
    names = (case.history.patches[key].name for key in wanted if key not in bad.patches)
    return [f"The head's {name} does not apply to the bad pin, so workarounds were tried without it." for name in names]


def _transplant(case: Case, bad: Subject, commit: Commit, *, revert: bool) -> Workaround:
    ends = case.ends.but(bad_subject=bad)
    attempt = Workaround(kind="revert" if revert else "pick", commit=commit, outcome="conflicts")
    name = f"xla-{attempt.kind}-{commit.sha[:10]}.patch"
    patch = case.derived_patch(name, lambda sources: transplanted_diff(sources, commit.sha, ends, revert=revert))
    return _try(case, bad, attempt, patch)


def _undoing_that_passed(case: Case, verdict: Verdict, bad: Subject) -> Workaround | None:
    """The search for more breaks undoes the culprits as far as it can. A bad pin that then passed is a way out."""
    culprits = filter(None, (finding.commit for finding in (*verdict.breaks, verdict)))
    undoes = {case.history.derived_patches.get(undo_name(commit.sha)): commit for commit in culprits}
    for subject in case.by_subject:
        extra = subject.patches[len(bad.patches) :]
        undoing = extra and undoes.keys() >= set(extra) and subject == bad.but(patches=bad.patches + extra)
        if undoing and case.seen(subject, case.full_target()).passes:
            undone = tuple(undoes[key] for key in reversed(extra))
            attempt = Workaround(kind="revert", commit=undone[0], outcome="conflicts", undone=undone)
            if len(extra) == 1:
                return _try(case, bad, attempt, extra[0])
            name = f"undo-{undone[0].sha[:10]}-and-{len(undone) - 1}-more.patch"
            together = case.derived_patch(name, partial(diff_between, before=bad, after=subject))
            return _try(case, bad, attempt, together)
    return None


def _try(case: Case, bad: Subject, attempt: Workaround, patch: str | None) -> Workaround:
    """A workaround is a claim too: the bad pin's failure must come and go with the patch alone."""
    if patch is None:
        return attempt
    patched, target = bad.but(patches=(*bad.patches, patch), remedy=True), case.target()
    activity = f"Trying the bad pin with {case.history.patches[patch].name}"
    seen = visit(case, patched, target, activity)
    if not seen.conclusive:
        return attempt.but(outcome="fails another way" if seen.failure else "fails")
    if seen.failures and not case.ledger.flaky:
        return attempt.but(outcome="fails")
    plain = visit(case, bad, target, "Building the bad pin")
    if plain.failure and not plain.conclusive:
        # A second break hides the target there, so it is that one which the patch has to cure.
        target = case.target((plain.failure,))
    check = compare(case, patched, bad, activity, target)
    # A patch is offered for the whole build, so a narrow pass is not enough.
    if check.sides and check.sides[0].scope:
        whole = visit(case, patched, case.full_target(), f"{activity}, building everything")
        if whole.failures or not whole.passes:
            return attempt.but(outcome="fails" if whole.failures else "fails another way")
    is_cure = come_and_go(check, activity).proven_on
    return attempt.but(outcome="passes", patch=patch) if is_cure else attempt.but(outcome="fails")
