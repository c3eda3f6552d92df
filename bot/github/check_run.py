"""As an App, mirror a PR's bisection in a check run. It informs, and never blocks a merge."""

from typing import Any

from github.Repository import Repository

from bot.github.client import unless_refused
from bot.github.events import CHECK_NAME
from bot.record.bisection import Bisection
from bot.report.headline import headline

_LONGEST_SUMMARY_BYTES = 65_535
_STATES = {
    "queued": {"status": "queued"},
    "running": {"status": "in_progress"},
    "finished": {"status": "completed", "conclusion": "neutral"},
    "cancelled": {"status": "completed", "conclusion": "cancelled"},
}


def keep_check_run(api: Repository, bisection: Bisection, sha: str, body: str, known: int | None) -> int | None:
    """Returns its id, or None if the App may not write checks."""
    summary = body.encode()[:_LONGEST_SUMMARY_BYTES].decode(errors="ignore")
    output = {"title": headline(bisection), "summary": summary}
    fields: dict[str, Any] = {**_STATES[bisection.state], "output": output, "external_id": bisection.id}
    with unless_refused():
        if check := known or _find(api, bisection, sha):
            api.get_check_run(check).edit(**fields)
            return check
        return api.create_check_run(CHECK_NAME, sha, **fields).id
    return None


def _find(api: Repository, bisection: Bisection, sha: str) -> int | None:
    checks = api.get_commit(sha).get_check_runs(check_name=CHECK_NAME, filter="all")
    return next((check.id for check in checks if check.external_id == bisection.id), None)
