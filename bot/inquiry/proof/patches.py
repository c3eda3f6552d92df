"""A patch that stops applying. Trying it at a commit is the whole experiment, and gives the same result every time."""

from bot.inquiry.case import Case
from bot.inquiry.signals import NewTarget
from bot.record.history import Line, PatchFailure
from bot.record.verdict import Evidence, Proven, Verdict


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
        return common.but(reason=reason, good_side=side(0, applies=False))
    at = line.stretches[fitting[-1] + 1].start
    return common.but(
        kind="fix" if line.newest_first else "culprit",
        commit=Proven(line.change_at(at)),
        candidates=(line.change_at(at).sha,),
        good_side=side(at - 1, applies=True),
        bad_side=side(at, applies=False),
        reason=f"The patch {failure.name} stops applying here; update it, or drop it if XLA now holds its change.",
    )
