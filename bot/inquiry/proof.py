"""From a boundary to a proof: the same conditions on both sides, and no revert further on."""

from dataclasses import replace

from bot.inquiry.case import Case
from bot.inquiry.hunt import Hunt, visit
from bot.inquiry.track import Track, line_of
from bot.record.history import CONSUMER, XLA, Line, Subject
from bot.record.verdict import ChainLink, Evidence, Finding, Verdict

_MOST_REPEATS = 3


def prove(hunt: Hunt) -> Verdict:
    """Run a hunt and turn its finding into a verdict.

    If the commit found is reverted inside the range, the search goes on after the revert: another breaks the bad end.
    """
    line, finding = hunt.line, hunt.run()
    while finding.commit and (undone_at := line.reverts.get(line.position_of(finding.commit.sha) or 0)):
        later = _after_revert(hunt, finding, undone_at)
        if later.kind in ("already_broken", "flaky"):
            break
        finding = later
    track = hunt.track()
    seen = [track.best(at)[1] for at in track.visited]
    if finding.kind in ("range", "not_reproduced") and not any(each.failures for each in seen):
        return _never_seen(track, finding)
    if finding.kind == "range" and not any(each.passes for each in seen):
        return as_verdict(finding, reason="No commit was seen to pass, so there may be no such commit at all.")
    return as_verdict(under_same_conditions(hunt, finding), chain=_chain(track, finding))


def _never_seen(track: Track, finding: Finding) -> Verdict:
    visit(track, track.end, "Building the bad end")
    bad_end = track.evidence(track.end)
    if bad_end and (bad_end.passes or (bad_end.failure and track.target.failures)):
        return as_verdict(finding, kind="not_reproduced", candidates=(), bad_side=bad_end)
    last_pass = max((at for at in track.visited if track.best(at)[1].passes), default=0)
    return as_verdict(
        finding,
        kind="range",
        candidates=tuple(track.line.change_at(at).sha for at in range(last_pass + 1, track.end + 1)),
        good_side=track.evidence(last_pass),
        bad_side=bad_end,
        reason="No failure was seen: every commit that was tried here was skipped.",
    )


def _chain(track: Track, finding: Finding) -> tuple[ChainLink, ...]:
    """Each reverted commit that was seen to bring the target in."""
    commits = track.line.commits
    return tuple(
        ChainLink(commit=commits[at], reverted_by=commits[undone_at], cured=commits[at] != finding.commit)
        for at, undone_at in sorted(track.line.reverts.items())
        if commits[at] == finding.commit or (at in track.visited and _brings_in(track, at))
    )


def _brings_in(track: Track, at: int) -> bool:
    parent, commit = track.best(at - 1)[1], track.best(at)[1]
    # A single failure of a test may be a flake.
    return parent.passes > 0 and not parent.failures and commit.failures > track.target.repeatable


def as_verdict(finding: Finding, **changes: object) -> Verdict:
    """A finding as a verdict, with some fields changed. tools/typed_changes.py lets mypy check them."""
    return Verdict.model_construct(**dict(finding) | changes)  # type: ignore[arg-type]


def _after_revert(hunt: Hunt, finding: Finding, undone_at: int) -> Finding:
    activity = "Searching after a revert"
    if undone_at < hunt.line.size:
        return replace(hunt, start=undone_at, activity=activity).run()
    # The revert is the bad end itself, so the only question is whether that still fails.
    assert finding.good_side
    subjects = (finding.good_side.subject, hunt.track().next_subject(undone_at))
    pair = line_of(subjects, (finding.good_side.commit, hunt.line.commits[undone_at]), hunt.line)
    end = Hunt(hunt.case, pair, activity, target=hunt.target).run()
    return end if end.kind == "not_reproduced" else end.but(kind="already_broken")


def under_same_conditions(hunt: Hunt, finding: Finding) -> Finding:
    """Where the two sides were built with different trees or patches, build them again with the same."""
    good, bad, line = finding.good_side, finding.bad_side, hunt.line
    if not (finding.commit and good and bad) or line.repository == CONSUMER:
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


def differences_between(case: Case, line: Line, good: Evidence, bad: Evidence) -> tuple[str, ...]:
    results = {trial.id: trial.result for trial in case.trials}

    def conditions(side: Evidence) -> dict[str, str]:
        subject, result = side.subject, results.get(side.trial or "")
        patches = (f"{case.history.patches[key].name} ({key[:6]})" for key in subject.patches)
        return {
            "XLA commit": subject.xla[:10] if line.repository != XLA else "",
            "consumer tree": (subject.tree or "")[:10],
            "patches": ", ".join(patches) or "none",
            "image": ((result and result.image_digest) or "")[:19],
            "GPU": (result and result.gpu_model) or "",
        }

    passing, failing = conditions(good), conditions(bad)
    return tuple(
        f"{name}: {passing[name]} where it passed, {failing[name]} where it failed"
        for name in passing
        if passing[name] != failing[name]
    )
