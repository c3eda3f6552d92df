"""Show a check's findings on its PR: a check run with annotations, suggested changes, and at most one comment."""

import re
from typing import Any

from github.PullRequest import PullRequest, ReviewComment
from github.Repository import Repository

from bot.check import Edit, Finding, Forecast
from bot.github.account import Account
from bot.github.client import unless_refused
from bot.github.comments import keep_comment, own_comments
from bot.github.events import PIN_CHECK_NAME
from bot.github.marker import has_marker, marked
from bot.report.escape import block, printable, prose
from bot.report.forecast_comment import forecast_comment, forecast_headline
from workers.config.model import digest
from workers.config.text import shorten

_KEY = "pin-check"
_ANNOTATIONS_A_CALL, _MOST_ANNOTATIONS, _MOST_SUGGESTIONS = 50, 200, 20
_HUNK = re.compile(r"^@@ -\S+ \+(\d+)(?:,(\d+))? @@", re.MULTILINE)


def report_forecast(account: Account, api: Repository, number: int, forecast: Forecast, upstream: str) -> str | None:
    """Returns the comment's address, if there is one. An earlier comment is corrected, whatever is found now."""
    text, thread, address = forecast_comment(forecast, upstream), api.get_issue(number), None
    if forecast.is_broken or own_comments(account, thread, _KEY):
        address = keep_comment(account, thread, _KEY, text).html_url
    doubtful = any(finding.kind != "deprecated" for finding in forecast.findings)
    conclusion = "failure" if forecast.is_broken else "neutral" if doubtful else "success"
    # A deprecated header can be in a hundred files, and is marked in one.
    marked_once = {it.name if it.kind == "deprecated" else it: it for it in forecast.findings}
    annotations = [_annotation(forecast, finding) for finding in list(marked_once.values())[:_MOST_ANNOTATIONS]]
    output = {"title": forecast_headline(forecast), "summary": text}
    _conclude(api, number, forecast.head, conclusion, output, annotations)
    if forecast.is_broken and forecast.edits:
        with unless_refused():
            _suggest(account, api, api.get_pull(number), forecast)
    return address


def report_problem(api: Repository, number: int, head: str, problem: str) -> None:
    """Say why the pin could not be checked."""
    output = {"title": "The new XLA pin could not be checked", "summary": prose(problem)}
    _conclude(api, number, head, "neutral", output, [])


def _conclude(
    api: Repository, number: int, head: str, conclusion: str, output: dict[str, Any], annotations: list[dict[str, Any]]
) -> None:
    """A new check run takes the place of an earlier one. A personal token can make none, so it sets a status."""
    starts, check = range(0, len(annotations), _ANNOTATIONS_A_CALL), None
    first, *rest = [output | {"annotations": annotations[at : at + _ANNOTATIONS_A_CALL]} for at in starts] or [output]
    with unless_refused(403, 404):
        check = api.create_check_run(
            PIN_CHECK_NAME, head, external_id=str(number), status="completed", conclusion=conclusion, output=first
        )
    if check is None:
        with unless_refused():
            state = "failure" if conclusion == "failure" else "success"
            api.get_commit(head).create_status(state, description=output["title"], context=PIN_CHECK_NAME)
        return
    for more in rest:
        check.edit(output=more)


def _annotation(forecast: Forecast, finding: Finding) -> dict[str, Any]:
    """GitHub shows its message as plain text."""
    lines = [f"{finding.name} {finding.detail.replace('`', '')}."]
    if finding.commit:
        lines.append(f"XLA commit {finding.commit[:10]}: {forecast.culprits[finding.commit].title}")
    lines += [f"{when}: {text}" for when, text in (("Before", finding.before), ("After", finding.after)) if text]
    for edit in forecast.edits:
        if edit.file == finding.file and edit.line <= finding.line <= edit.last_line:
            lines.append(
                f"Suggested change:\n{edit.text.rstrip()}" if edit.text else "Suggested change: delete this line."
            )
    level = "failure" if finding.certain else "notice" if finding.kind == "deprecated" else "warning"
    place = {"path": finding.file, "start_line": max(finding.line, 1), "end_line": max(finding.line, 1)}
    return place | {"annotation_level": level, "message": shorten(printable("\n".join(lines)), 4000)}


def _suggest(account: Account, api: Repository, pull: PullRequest, forecast: Forecast) -> None:
    """Offer the edits that can be applied with a click. GitHub takes those only on lines that the PR's diff shows."""
    files = {edit.file for edit in forecast.edits}
    shown = {file.filename: _HUNK.findall(file.patch or "") for file in pull.get_files() if file.filename in files}
    edits = [
        edit
        for edit in forecast.edits
        for first, size in shown.get(edit.file, ())
        if int(first) <= edit.line and edit.last_line < int(first) + int(size or 1)
    ]
    made = [comment.body for comment in pull.get_review_comments() if account.wrote(comment.user)] if edits else []
    new = [edit for edit in edits if not any(has_marker(body, _key_of(edit)) for body in made)]
    if comments := [_suggestion(edit) for edit in new[:_MOST_SUGGESTIONS]]:
        body = "The new XLA pin needs these changes. They were not built."
        pull.create_review(api.get_commit(forecast.head), body, "COMMENT", comments)


def _suggestion(edit: Edit) -> ReviewComment:
    # One empty line in the block would replace the line with an empty one, and none deletes it.
    text = block(edit.text, "suggestion") if edit.text else "```suggestion\n```"
    comment = ReviewComment(path=edit.file, body=marked(text, _key_of(edit)), line=edit.last_line, side="RIGHT")
    if edit.line < edit.last_line:
        comment["start_line"], comment["start_side"] = edit.line, "RIGHT"
    return comment


def _key_of(edit: Edit) -> str:
    """The same after a push that only moves the line."""
    return f"{_KEY}:{digest(edit.file, edit.text)[:12]}"
