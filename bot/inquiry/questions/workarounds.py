"""How to get past a culprit: what history offers, and on request, a patch that is seen to work."""

from functools import partial

from bot.history.later_commits import aftermath_of, transplanted_diff
from bot.inquiry.case import Case
from bot.inquiry.hunt import compare, visit
from bot.inquiry.proof import as_verdict
from bot.inquiry.track import Track, line_of
from bot.record.history import XLA
from bot.record.verdict import Verdict, Workaround
from workers.git.repository import Commit


def with_aftermath(case: Case, verdict: Verdict) -> Verdict:
    if verdict.commit is None or verdict.repository != XLA:
        return verdict
    ends, commit, is_fix = case.ends, verdict.commit.sha, verdict.kind == "fix"
    target = None if ends.patch_failure else case.bisection.target
    aftermath = case.need(
        "what came after the commit",
        case.history.aftermaths.get(commit),
        lambda sources: aftermath_of(sources, ends, commit, target, is_fix=is_fix),
        partial(case.history.aftermaths.setdefault, commit),
    )
    newest_pass = verdict.good_side.commit if verdict.good_side and not (is_fix or verdict.good_side.scope) else None
    return as_verdict(verdict, aftermath=aftermath, newest_pass=newest_pass)


def try_workarounds(case: Case, verdict: Verdict) -> Verdict:
    aftermath, commit = verdict.aftermath, verdict.commit
    if not (case.request.workaround and aftermath and commit) or case.ends.patch_failure:
        return verdict
    fix = commit if verdict.kind == "fix" else aftermath.likely_fix
    tried = [_try(case, verdict, fix, revert=False)] if fix else []
    if verdict.kind != "fix" and not any(attempt.outcome == "passes" for attempt in tried):
        tried.append(_try(case, verdict, commit, revert=True))
    return as_verdict(verdict, workarounds=tuple(tried))


def _try(case: Case, verdict: Verdict, commit: Commit, *, revert: bool) -> Workaround:
    ends = case.ends
    attempt = Workaround(kind="revert" if revert else "pick", commit=commit, outcome="conflicts")
    name = f"xla-{attempt.kind}-{commit.sha[:10]}.patch"
    patch = case.derived_patch(name, lambda sources: transplanted_diff(sources, commit.sha, ends, revert=revert))
    if patch is None:
        return attempt
    assert ends.bad_subject and verdict.bad_side
    patched = ends.bad_subject.but(patches=(*ends.bad_subject.patches, patch))
    activity = f"Trying the bad pin with {name}"
    check = compare(case, patched, verdict.bad_side.subject, activity)
    if check.good_side and check.good_side.failure and not check.good_side.failures:
        return attempt.but(outcome="fails another way")
    if not check.commit:
        return attempt.but(outcome="fails")
    # A patch is offered for the whole build, so a narrow pass is not enough.
    if check.scope:
        whole = Track(case, line_of([patched], [Commit(sha=patched.xla)]), case.full_target())
        visit(whole, 0, f"{activity}, building everything")
        if (seen := whole.best(0)[1]).failures or not seen.passes:
            return attempt.but(outcome="fails" if seen.failures else "fails another way")
    return attempt.but(outcome="passes", patch=patch)
