"""The answer itself: the commit, the error, and the proof."""

from bot.record.history import CONSUMER, XLA
from bot.record.releases import RELEASES
from bot.record.verdict import Evidence, Finding, Verdict
from bot.report.page import Page, bullets, paragraphs
from bot.report.style import Plain
from bot.report.words import count, repository_name, result_of, size_of
from workers.diagnosis import Failure

_MOST_LISTED = 15


def answer(page: Page, verdict: Verdict) -> str:
    style = page.style
    return paragraphs(
        [
            commit_line(page, verdict),
            _way_to_xla(page, verdict),
            _reverted_fix(page, verdict),
            verdict.reason and style.prose(verdict.reason),
            f"{style.strong('The step:')} {size_of(verdict.slowdown)}." if verdict.slowdown else None,
            _errors(page, verdict),
            _changes(page, verdict),
            proof(page, verdict),
            _consumer_changes(page, verdict),
            _candidates(page, verdict),
        ]
    )


def commit_line(page: Page, finding: Finding) -> str | None:
    if (commit := finding.begins_at or getattr(finding, "verified", None)) is None:
        return None
    return f"{page.style.code(commit.title)}, by {page.style.code(commit.author)} on {commit.date}"


def _way_to_xla(page: Page, verdict: Verdict) -> str | None:
    """For a pin through other projects, the commit of each where the failure shows."""
    side = verdict.failing_side or verdict.bad_side
    if not (side and side.subject.via and side.subject.tree):
        return None
    commits = {CONSUMER: side.subject.tree, **side.subject.on_the_way, XLA: side.subject.xla}
    chain = (f"{repository_name(name)} {page.sha(commit, name)}" for name, commit in commits.items())
    return f"The chain of pins where it fails: {' → '.join(chain)}."


def _reverted_fix(page: Page, verdict: Verdict) -> str | None:
    if verdict.kind != "fix" or not (verdict.aftermath and (revert := verdict.aftermath.revert)):
        return None
    warning = page.style.strong("Upstream reverted this fix")
    return f"{warning} in {page.commit(revert)}. Later commits may fail again: search for a fix from there."


def _error(page: Page, failure: Failure) -> str:
    return page.style.block(failure.error, limit=1500)


def _errors(page: Page, verdict: Verdict) -> str | None:
    if verdict.failure is None or verdict.slowdown:
        return None
    if verdict.kind != "not_reproduced":
        return _error(page, verdict.failure)
    from_user = page.bisection.request.origin.kind in ("run", "submit") and page.bisection.request.target
    instead = verdict.bad_side.failure if verdict.bad_side else None
    instead = instead or next(iter(verdict.other_failures), None)
    return paragraphs(
        [
            f"The error that was asked about {'does not show there' if verdict.chain else 'never showed'}:",
            _error(page, verdict.failure),
            f"The bad end fails another way:\n\n{_error(page, instead)}" if instead else None,
            "To bisect that failure instead, ask again without the log." if instead and from_user else None,
        ]
    )


def _changes(page: Page, verdict: Verdict) -> str | None:
    """What the culprit moved where, and its declarations before and after."""
    style, changes = page.style, verdict.aftermath.api_changes if verdict.aftermath else ()
    if not changes:
        return None
    sides = ((sign, text) for change in changes for sign, text in (("-", change.before), ("+", change.after)))
    diff = "\n".join(f"{sign} {line}" for sign, text in sides for line in (text or "").splitlines())
    listing = bullets(f"{style.code(change.name)} {_with_code(page, change.detail)}" for change in changes)
    return paragraphs(
        ["What it changes:", listing, diff and "Declared before (-) and after (+):", diff and style.block(diff, "diff")]
    )


def _with_code(page: Page, sentence: str) -> str:
    """A sentence that quotes names between backticks. A terminal shows them bare, as it does all code."""
    return page.style.prose(sentence.replace("`", "") if isinstance(page.style, Plain) else sentence)


def _adapted(page: Page, sides: list[Evidence]) -> str | None:
    if not any(page.bisection.history.is_adapted(side.subject) for side in sides):
        return None
    return (
        "Other commits moved what the consumer uses, so its includes and labels were adapted to them for these builds."
    )


def proof(page: Page, finding: Finding) -> str | None:
    sides = [side for side in (finding.good_side, finding.bad_side) if side]
    sides = sides[1:] if finding.good_side == finding.bad_side else sides
    if not sides:
        return None
    style, repository = page.style, finding.repository
    roles = _roles(finding, newest_first=_is_newest_first(page, finding))
    conditions = [page.conditions(side.subject) if repository != CONSUMER else "" for side in sides]
    what = "Release" if repository == RELEASES else "Commit"
    header = ["Proof" if finding.commit else "Seen", what, "Result", *["Built with"] * any(conditions), "Trial"]

    def row(side: Evidence, built_with: str) -> list[str]:
        role = roles[side is finding.bad_side]
        extra = [built_with or "the head's tree and patches"] * any(conditions)
        return [role, page.sha(side.commit.sha, repository), result_of(side), *extra, page.trial(side.trial)]

    sure = finding.confidence if finding.commit else None
    return paragraphs(
        [
            style.table(header, [row(side, built_with) for side, built_with in zip(sides, conditions, strict=True)]),
            _repeated(page, finding),
            _adapted(page, sides),
            _scope(page, finding),
            f"The test may flake; given all its runs, this is {min(sure, 0.999):.1%} sure." if sure else None,
            "No mix of the two sides could be judged, so any of these may be the cause as well:"
            if finding.differences
            else None,
            bullets(map(style.prose, finding.differences)),
        ]
    )


def _repeated(page: Page, finding: Finding) -> str | None:
    if finding.proven_on is None:
        return None
    first, second = ("its parent", "the commit") if finding.kind == "fix" else ("the commit", "its parent")
    fails, passes = ("was worse", "was better") if finding.slowdown else ("failed", "passed")
    if getattr(finding, "cause", None) == "consumer":
        first, second = "the old pin with the changes", "the one without"
    elif finding.begins_at is None:
        first, second = "the later side", "the earlier one"
    words = {"F": "worse", "P": "better"} if finding.slowdown else {"F": "fail", "P": "pass"}
    order = " ".join(words[step] for step in finding.proof_order)
    slot = page.style.code(finding.proven_on)
    return f"Each time on {slot}, {first} {fails} and {second} {passes}, in this order: {order}."


def _scope(page: Page, finding: Finding) -> str | None:
    """How much was built. A narrow pass clears a commit of this one failure, and of no other."""
    if (scope := finding.scope) is None:
        by_preset = any(trial.result and trial.result.analysed is not None for trial in page.bisection.trials)
        return "Scope: the full build." if by_preset else None
    names = ", ".join(map(page.style.code, scope.targets or scope.files))
    match scope.step:
        case "analysis":
            part = "Bazel's analysis"
        case "compile":
            part = f"the compiles of {names if scope.targets else f'the target of {names}'}"
        case "link":
            part = f"the build of {names}"
        case "test":
            part = f"the test {names}"
    return f"Scope: {part} alone. A pass here does not show that the rest builds."


def _is_newest_first(page: Page, finding: Finding) -> bool:
    line = page.bisection.history.lines.get(finding.repository)
    return line is not None and line.newest_first


def _roles(finding: Finding, *, newest_first: bool) -> tuple[str, str]:
    if getattr(finding, "cause", None) == "consumer":
        return "without the changes", "with them"
    if finding.kind == "fix":
        return "the commit", "its parent"
    if finding.begins_at or getattr(finding, "verified", None):
        return "its parent", "the commit"
    if finding.kind == "range" and finding.repository == RELEASES:
        return "last good", "first bad"
    if finding.kind == "range":
        return ("after them", "before them") if newest_first else ("before them", "after them")
    return ("newer end", "older end") if newest_first else ("good end", "bad end")


def _consumer_changes(page: Page, verdict: Verdict) -> str | None:
    ends = page.bisection.history.ends
    if not (ends and ends.other_changes) or verdict.repository != XLA or page.bisection.request.is_nightly:
        return None
    files = [page.style.code(path) for path in ends.other_changes[:_MOST_LISTED]]
    more = len(ends.other_changes) - len(files)
    listing = bullets(files + [f"and {more} more"] * bool(more))
    if verdict.cause == "consumer":
        return f"Beside the pin, these files change:\n\n{listing}"
    return page.style.fold(f"Beside the pin, the update changes {count(len(ends.other_changes), 'file')}", listing)


def _candidates(page: Page, verdict: Verdict) -> str | None:
    candidates, repository = verdict.candidates, verdict.repository
    if verdict.begins_at or not candidates:
        return None
    candidates = candidates[::-1] if _is_newest_first(page, verdict) else candidates
    suspects = page.suspects(verdict.suspects, repository)
    listed = suspects and f"Likelier suspects, all unproven:\n\n{suspects}"
    return (
        listed if listed and verdict.kind == "cleared" else paragraphs([_possible(page, verdict, candidates), listed])
    )


def _possible(page: Page, verdict: Verdict, candidates: tuple[str, ...]) -> str:
    repository = verdict.repository
    good, bad = verdict.good_side, verdict.bad_side
    only_unproven = len(candidates) == 1 and good and good.passes and bad and bad.failures
    hidden = verdict.kind == "range" and not (only_unproven or verdict.reason)
    why = "Commits here do not build, or fail another way, so it is one of" if hidden else "Still possible:"
    if len(candidates) <= _MOST_LISTED:
        listing = bullets(page.commit(page.known(sha), repository) for sha in candidates)
        return f"{why}{' these:' * hidden}\n\n{listing}"
    first, last = (page.sha(sha, repository) for sha in (candidates[0], candidates[-1]))
    return f"{why} the {count(len(candidates), 'commit')} from {first} to {last}."
