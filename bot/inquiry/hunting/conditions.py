"""Bring the two sides of a proof under the same tree and patches, or say how they differ."""

from bot.inquiry.case import Case
from bot.inquiry.evidence.judge import StepName
from bot.inquiry.evidence.machines import compared_on, nodes_of
from bot.inquiry.hunting.hunt import Hunt
from bot.inquiry.hunting.track import line_of
from bot.record.bisection import Trial
from bot.record.history import CONSUMER, XLA, Line, Subject
from bot.record.releases import RELEASES
from bot.record.verdict import Evidence, Finding, Verdict, as_verdict

_MOST_REPEATS = 3


def under_same_conditions(hunt: Hunt, finding: Finding) -> Finding:
    """Where the two sides were built with different trees or patches, build them again with the same."""
    good, bad, line = finding.good_side, finding.bad_side, hunt.line
    if not (finding.commit and good and bad) or line.repository in (CONSUMER, RELEASES):
        return finding
    at = line.position_of(bad.commit.sha) or 0
    if line.moved_to(at, good.subject) != bad.subject:
        for setup in _common_setups(line, at, good.subject, bad.subject)[:_MOST_REPEATS]:
            pair = line_of((line.moved_to(at - 1, setup), setup), (good.commit, bad.commit), line)
            repeated = Hunt(hunt.case, pair, "Repeating the proof under equal conditions", target=hunt.target).run()
            if repeated.commit and repeated.good_side and repeated.bad_side:
                finding, good, bad = repeated, repeated.good_side, repeated.bad_side
                break
            if cleared := _follows_conditions(repeated, good, bad, line):
                return cleared
    finding = finding.but(differences=differences_between(hunt.case, line, good, bad))
    if good.subject.tree != bad.subject.tree and (file := _changed_file(hunt.case, bad)):
        reason = f"It is this commit or the consumer's own change to {file}; no tree builds both sides."
        return as_verdict(finding, kind="range", commit=None, reason=reason)
    return finding


def _changed_file(case: Case, side: Evidence) -> str | None:
    named = side.failure.files[0].partition(":")[0] if side.failure and side.failure.files else ""
    return next((path for path in case.ends.other_changes if f"/{named}".endswith(f"/{path}")), None)


def _common_setups(line: Line, at: int, good: Subject, bad: Subject) -> list[Subject]:
    """Setups for the commit at `at` that may suit the commit before it too."""
    good = line.moved_to(at, good)
    before = [line.moved_to(at, subject) for subject in line.subjects(at - 1)]
    setups = [subject for subject in line.subjects(at) if subject in before]
    both = set(line.stretch_at(at).applicable) & set(line.stretch_at(at - 1).applicable)
    whole = [patches for patches in (bad.patches, good.patches) if patches in both or bad.patches == good.patches]
    shared = whole[0] if whole else tuple(key for key in bad.patches if key in good.patches)
    return list(dict.fromkeys([*setups, bad.but(patches=shared), good.but(patches=shared)]))


def _follows_conditions(repeated: Finding, good: Evidence, bad: Evidence, line: Line) -> Verdict | None:
    """One commit passes under one setup and fails under another, so the setup is at fault and not the commit."""
    if line.repository != XLA or line.newest_first:
        return None
    if repeated.kind == "not_reproduced" and repeated.bad_side and repeated.bad_side.passes:
        passing, failing = repeated.bad_side, bad
    elif (
        repeated.kind == "already_broken"
        and repeated.good_side
        and repeated.good_side.subject.patches == bad.subject.patches
    ):
        passing, failing = good, repeated.good_side
    else:
        return None
    return as_verdict(repeated, kind="already_broken", cause="consumer", good_side=passing, bad_side=failing)


def _on_same_nodes(case: Case, good: Evidence, bad: Evidence, step: StepName) -> tuple[Trial, Trial] | None:
    """A trial of each side on the same nodes of a cluster, wherever the search first met the two."""
    passing, failing = ({compared_on(t, step): t for t in case.by_subject.get(s.subject, ())} for s in (good, bad))
    return next(((trial, failing[on]) for on, trial in passing.items() if on.nodes and on in failing), None)


def differences_between(case: Case, line: Line, good: Evidence, bad: Evidence) -> tuple[str, ...]:
    step: StepName = "test" if bad.repeated else "build"
    by_id = {trial.id: trial for trial in case.trials}
    trials = _on_same_nodes(case, good, bad, step) or (by_id.get(good.trial or ""), by_id.get(bad.trial or ""))

    def conditions(side: Evidence, trial: Trial | None) -> dict[str, str]:
        subject, result = side.subject, trial.result if trial else None
        patches = (f"{case.history.patches[key].name} ({key[:6]})" for key in subject.patches)
        return {
            "XLA commit": subject.xla[:10] if line.repository != XLA else "",
            "consumer tree": (subject.tree or "")[:10],
            "patches": ", ".join(patches) or "none",
            "image": ((result and result.image_digest) or "")[:19],
            "GPU": (result and result.gpu_model) or "",
            "nodes": "+".join(nodes_of(trial, step)) if trial else "",
        }

    passing, failing = conditions(good, trials[0]), conditions(bad, trials[1])
    return tuple(
        f"{name}: {passing[name]} where it passed, {failing[name]} where it failed"
        for name in passing
        if passing[name] != failing[name]
    )
