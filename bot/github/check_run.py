"""As an App, mirror a PR's bisection in a check run. It informs, and never blocks a merge."""

from collections.abc import Iterator
from typing import Any

from github.CheckRun import CheckRun
from github.Repository import Repository

from bot.github.client import unless_refused
from bot.github.events import CHECK_NAME
from bot.record.bisection import Bisection, State
from bot.report.headline import headline

_LONGEST_SUMMARY_BYTES = 65_535


def keep_check_run(api: Repository, bisection: Bisection, sha: str, body: str, known: int | None) -> int | None:
    """Create or update the bisection's check run, and return its id. None if the App may not write checks."""
    summary = body.encode()[:_LONGEST_SUMMARY_BYTES].decode(errors="ignore")
    output = {"title": headline(bisection), "summary": summary}
    fields: dict[str, Any] = {**_status(bisection.state), "output": output, "external_id": bisection.id}
    with unless_refused():
        for check in _earlier(api, bisection, sha, known):
            # GitHub never reopens a completed check run, so a bisection that goes on again gets a new one.
            if check.status != "completed" or check.conclusion == fields.get("conclusion"):
                check.edit(**fields)
                return check.id
        return api.create_check_run(CHECK_NAME, sha, **fields).id
    return None


def _status(state: State) -> dict[str, str]:
    match state:
        case "queued" | "running":
            return {"status": "queued" if state == "queued" else "in_progress"}
        case "finished" | "cancelled":
            return {"status": "completed", "conclusion": "neutral" if state == "finished" else "cancelled"}


def _earlier(api: Repository, bisection: Bisection, sha: str, known: int | None) -> Iterator[CheckRun]:
    """The one that is remembered, and then the newest, which may have been created without our hearing of it."""
    if known:
        yield api.get_check_run(known)
    checks = api.get_commit(sha).get_check_runs(check_name=CHECK_NAME, filter="all")
    yield from sorted((check for check in checks if check.external_id == bisection.id), key=lambda check: check.id)[-1:]
