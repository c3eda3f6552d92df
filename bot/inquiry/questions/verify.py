"""Is it this commit?"""

from functools import partial

from bot.history.lines import VERIFY, lay_out_revision
from bot.inquiry.case import Case
from bot.inquiry.evidence.judge import among
from bot.inquiry.hunting.hunt import Hunt
from bot.inquiry.proof.rule import prove
from bot.inquiry.questions.culprit import look_past_old_failures, xla_line
from bot.record.history import XLA
from bot.record.verdict import Verdict


def verify(case: Case) -> Verdict:
    line = case.line(VERIFY, partial(lay_out_revision, ends=case.ends))
    hunt = Hunt(case, line, "Building the commit and its parent", VERIFY)
    found = hunt.run()
    finding = found.unproven()
    older = case.printed(finding.good_side)
    # That the parent has another of the commit's errors does not clear it of this one.
    if finding.kind == "already_broken" and not among(case.target().failures[0], older):
        hunt.track.visit(1, hunt.activity)
        shown = case.printed(finding.bad_side)
        case.narrow_target(lambda failure: among(failure, shown) and not among(failure, older))
    look_past_old_failures(case, finding)
    finding = prove(found)
    if finding.commit:
        return finding.but(kind="confirmed")
    if finding.together:
        return finding
    for position in (1, 0):
        hunt.track.visit(position, hunt.activity)
    parent, commit = hunt.track.evidence(0), hunt.track.evidence(1)
    verdict = finding.but(good_side=parent, bad_side=commit, candidates=(), verified=line.commits[1])
    if finding.kind == "flaky":
        return verdict
    if finding.cause:
        return verdict.but(kind="cleared", good_side=finding.good_side, bad_side=finding.bad_side)
    if finding.kind == "already_broken" or (finding.kind == "not_reproduced" and commit and commit.passes):
        return verdict.but(kind="cleared", candidates=_rest_of_range(case, verdict))
    unjudged = "The commit or its parent cannot be judged, as it fails another way or skips; see how below."
    return verdict.but(kind="inconclusive", reason=finding.reason or unjudged, candidates=(line.commits[1].sha,))


def _rest_of_range(case: Case, verdict: Verdict) -> tuple[str, ...]:
    """The two builds also tell on which side of the commit to look."""
    if case.ends.good in (None, case.ends.bad) or verdict.repository != XLA:
        return ()
    line = xla_line(case)
    at = None if line.newest_first else line.position_of(case.ends.revision)
    positions = range(1, line.size + 1)
    if at is not None:
        positions = range(1, at) if verdict.good_side and verdict.good_side.failures else range(at + 1, line.size + 1)
    return tuple(line.change_at(position).sha for position in positions)
