"""What comes after the answer: reverts, other breaks, dependencies, toolchains and the way out."""

from itertools import groupby, pairwise

from bot.record.releases import RELEASES
from bot.record.verdict import DependencyFinding, Finding, ToolchainRow, Verdict, Workaround
from bot.report.answer import commit_line, proof
from bot.report.page import Page, bullets, paragraphs, web_address
from bot.report.words import count, size_of

_LONGEST_PATCH = 20_000


def follow_ups(page: Page, verdict: Verdict) -> str:
    parts = (_chain, _partial_fix, _breaks, _dependencies, _toolchains, _way_out, _other_failures)
    return paragraphs([*(part(page, verdict) for part in parts), bullets(map(page.style.prose, verdict.notes[:10]))])


def _section(page: Page, title: str, *parts: str | None) -> str | None:
    body = paragraphs(parts)
    return f"{page.style.strong(title)}\n\n{body}" if body else None


def _chain(page: Page, verdict: Verdict) -> str | None:
    links = (
        f"{page.commit(link.commit, verdict.repository)} showed it and was reverted by "
        f"{page.sha(link.reverted_by.sha, verdict.repository)}, which {'cured' if link.cured else 'did not cure'} it"
        for link in verdict.chain
    )
    return _section(page, "Reverts inside the range", bullets(links))


def _partial_fix(page: Page, verdict: Verdict) -> str | None:
    fix = verdict.partial_fix
    if not (fix and fix.commit and fix.moved_to):
        return None
    place = f" to {page.style.code(fix.moved_to.unit or fix.moved_to.place)}"
    text = f"{page.commit(fix.commit)} only moved the error{place}:"
    return _section(page, "A fix that is not one", text, page.style.block(fix.moved_to.error, limit=1000))


def _named(page: Page, finding: Finding) -> str:
    if finding.commit:
        return page.commit(finding.commit, finding.repository)
    if finding.together:
        return f"{page.commit(finding.together, finding.repository)} together with the consumer's set-up"
    if finding.repository == RELEASES and finding.good_side and finding.bad_side:
        return f"from {page.style.code(finding.good_side.commit.sha)} to {page.style.code(finding.bad_side.commit.sha)}"
    first, last = (page.sha(finding.candidates[end], finding.repository) for end in (0, -1))
    return f"one of the {count(len(finding.candidates), 'commit')} from {first} to {last}, unproven"


def _breaks(page: Page, verdict: Verdict) -> str | None:
    if len(verdict.breaks) < 2:
        return None

    def describe(finding: Finding) -> str:
        error = finding.failure.error if finding.failure else ""
        what = size_of(finding.slowdown) if finding.slowdown else page.style.code(error)
        trials = [page.trial(side.trial) for side in (finding.good_side, finding.bad_side) if side]
        return f"{_named(page, finding)}: {what} (trials {' and '.join(trials)})"

    return _section(page, f"All {len(verdict.breaks)} breaks, in order", bullets(map(describe, verdict.breaks)))


def _dependency(page: Page, finding: DependencyFinding) -> str:
    move, inner, style = finding.move, finding.inner, page.style
    span = style.code(f"{_revision(move.old)}..{_revision(move.new)}")
    address = web_address(move.url)
    safe = all(character.isalnum() or character in "._-/" for character in move.old + move.new)
    linked = style.link(span, f"{address}/compare/{move.old}...{move.new}" if address and safe else None)
    text = f"It moves XLA's {style.code(move.name)} pin over {linked}."
    if inner is None:
        return text
    if not inner.candidates:
        return f"{text} The failure does not come from that range."
    if inner.commit is None:
        return f"{text} Inside that range it is {_named(page, inner)}."
    found = f"{text} Inside that range it is {page.sha(inner.commit.sha, inner.repository)}:"
    return paragraphs([found, commit_line(page, inner), proof(page, inner)])


def _revision(pin: str) -> str:
    return pin[:10] if len(pin) == 40 else pin


def _dependencies(page: Page, verdict: Verdict) -> str | None:
    parts = [_dependency(page, finding) for finding in verdict.dependencies[:5]]
    if inside := verdict.failing_dependency:
        name, pin = page.style.code(inside.name), page.style.code(_revision(inside.new))
        hint = page.style.code(f"--find-fix --dependency {inside.name}")
        search = f" {hint} searches it for a fix." if verdict.repository != inside.name else ""
        parts.append(f"The error lies inside {name}, whose pin {pin} did not move.{search}")
    return _section(page, "Dependencies", *parts)


def _boundaries(page: Page, rows: list[ToolchainRow]) -> list[str]:
    judged = [row for row in rows if row.outcome in ("passes", "fails")]
    sentences = []
    for pair in pairwise(judged):
        if pair[0].outcome != pair[1].outcome:
            failing, passing = (page.style.code(row.environment) for row in sorted(pair, key=lambda row: row.outcome))
            sentences.append(f"fails with {failing}, passes with {passing}")
    return sentences


def _toolchains(page: Page, verdict: Verdict) -> str | None:
    if not verdict.toolchains:
        return None
    style, boundaries = page.style, []
    for axis, rows in groupby(verdict.toolchains, key=lambda row: row.axis):
        boundaries += [f"{style.code(axis)}: {text}" if axis else text for text in _boundaries(page, list(rows))]
    table = [
        [style.cell(row.axis) if row.axis else "", style.cell(row.environment), row.outcome]
        for row in verdict.toolchains
    ]
    passing = any(row.outcome == "passes" for row in verdict.toolchains)
    title = "The toolchain decides" if passing else "No other toolchain that was tried passes"
    return _section(page, title, bullets(boundaries), style.table(["Axis", "Environment", "Result"], table))


def _workaround(page: Page, attempt: Workaround) -> str:
    change = f"{page.sha(attempt.commit.sha)} {'reverted' if attempt.kind == 'revert' else 'picked'}"
    if attempt.undone:
        change = f"{', '.join(page.sha(commit.sha) for commit in attempt.undone)} undone where that still applies"
    if attempt.kind == "adapt":
        change = "the consumer's includes and labels adapted"
    if attempt.outcome == "conflicts":
        return f"The bad pin could not be tried with {change}, as that conflicts."
    if attempt.patch is None:
        return f"With {change}, the bad pin {attempt.outcome}."
    patch = page.bisection.history.patches[attempt.patch]
    name = page.style.code(patch.name)
    use = f"Apply {name} to the consumer" if attempt.kind == "adapt" else f"Add {name} to the end of the patch list"
    text = f"The bad pin passes with {change}. {use}."
    if len(patch.content) > _LONGEST_PATCH:
        return f"{text} {page.style.code(f'xla-bisect show {page.bisection.id} --patch')} prints it."
    diff = page.style.block(patch.content.decode(errors="replace"), "diff", _LONGEST_PATCH)
    return paragraphs([text, page.style.fold("The patch", diff)])


def _way_out(page: Page, verdict: Verdict) -> str | None:
    ways, after = [], verdict.aftermath
    if verdict.newest_pass:
        ways.append(f"The newest pin seen to pass is {page.style.code(verdict.newest_pass.sha)}.")
    if after and after.revert and verdict.kind != "fix":
        ways.append(f"Upstream reverted it in {page.commit(after.revert)} (unproven).")
    if after and after.likely_fix:
        why = page.style.prose("; ".join(after.fix_reasons[:2]))
        ways.append(f"A likely fix upstream, unproven: {page.commit(after.likely_fix)} ({why}).")
    return _section(page, "The way out", bullets(ways), *(_workaround(page, tried) for tried in verdict.workarounds))


def _other_failures(page: Page, verdict: Verdict) -> str | None:
    if verdict.kind == "not_reproduced" or not verdict.other_failures:
        return None
    request = page.bisection.request
    option = page.style.code("/bisect all" if request.reports_to_github else "--all")
    hint = f"{option} looks for their culprits too." if request.mode == "culprit" and not request.all_breaks else None
    listing = bullets(page.style.code(failure.error) for failure in verdict.other_failures[:5])
    return _section(page, "Other failures met on the way", listing, hint)
