"""The little that the bot keeps of a delivery. Whatever it has no use for is dropped here."""

import logging
import re
from collections.abc import Callable, Sequence
from datetime import datetime
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Annotated, Any, Literal

from pydantic import Field

from bot.github.commands import find_command
from bot.github.marker import has_any_marker
from workers.config.model import Value, added
from workers.config.settings import Repo, Settings
from workers.trial import Sha

logger = logging.getLogger(__name__)

CHECK_NAME = "xla-bisect"
PIN_CHECK_NAME = "xla-bisect check"
OWN_CHECKS = (CHECK_NAME, PIN_CHECK_NAME)
ACTIONS_APP = "github-actions"
FAILED = ("failure", "timed_out", "error")
PASSED = "success"
# Also the conclusion of a job that ran out of time.
CANCELLED = "cancelled"

Json = dict[str, Any]
Order = tuple[float, int, int]
PULL_EVENTS = ("pull_request", "pull_request_target", "merge_group")
# A run that someone started may have been given other inputs, such as another XLA commit, than the nightly has.
NO_NIGHTLY_EVENTS = (*PULL_EVENTS, "workflow_dispatch")
_LONGEST_OUTPUT = 140_000
# As much as GitHub takes.
_LONGEST_BODY = 65_536


class Commented(Value):
    """A new comment with a `/bisect` command. `text` is what follows that word."""

    kind: Literal["comment"] = "comment"
    repo: str
    thread: int
    is_pull: bool
    was_open: bool
    comment: int
    user: str
    text: str
    body: str = added("")
    """The whole comment as it was posted, if it has a code block and its command may name releases."""

    @property
    def identity(self) -> str:
        """The same for every delivery of this event, which is how duplicates are known."""
        return f"comment:{self.repo}:{self.comment}"


class PullChanged(Value):
    """A PR was opened, pushed to or closed. Deliveries come in any order, so the handler asks for its present state."""

    kind: Literal["pull", "pin"] = "pull"
    """`pin` marks the copy that waits in an inbox of its own for the pin's check, which takes seconds."""
    repo: str
    thread: int
    change: str
    """ACTION:HEAD:TIME"""

    @property
    def identity(self) -> str:
        return f"{self.kind}:{self.repo}:{self.thread}:{self.change}"


class Finished(Value):
    """A workflow run, check run or status that passed, failed or may have run out of time."""

    kind: Literal["run", "check", "status"]
    repo: str
    id: int
    attempt: int = 1
    name: str
    sha: Sha
    passed: bool
    started: float
    url: str | None = None
    branch: str | None = None
    scheduled: bool = False
    has_job_log: bool = False
    output: str = ""
    nightly: bool
    """Whether the config lists it as a nightly. Other results are kept only for `auto_bisect`."""
    cancelled: bool = added(False)
    """It is a failure only if one of its jobs ran out of time."""

    @property
    def identity(self) -> str:
        return f"{self.kind}:{self.repo}:{self.id}:{self.attempt}:{self.passed}"

    @property
    def order(self) -> Order:
        """Sorts the results of one nightly from oldest to newest."""
        return self.started, self.id, self.attempt


Event = Commented | PullChanged | Finished


class Envelope(Value):
    """An event as it is stored in the inbox."""

    format: Literal[1] = 1
    received: float
    event: Annotated[Event, Field(discriminator="kind")]


class MalformedError(Exception):
    """The payload is not what GitHub sends for its kind of event."""


def read_event(kind: str, payload: object, settings: Settings) -> Event | None:
    """The event in a delivery's payload, or None if the bot has no use for it."""
    if not isinstance(payload, dict):
        raise MalformedError
    if kind not in _READERS:
        return None
    try:
        found = settings.find_repo(payload["repository"]["full_name"])
        if found is None:
            _warn_of_unknown(payload["repository"]["full_name"])
        return _READERS[kind](payload, *found) if found else None
    except (KeyError, TypeError, AttributeError, ValueError, OverflowError):
        raise MalformedError from None


@lru_cache(maxsize=1000)
def _warn_of_unknown(name: str) -> None:
    logger.warning("Ignoring the deliveries of %s, which the config lacks; if it was renamed, change it there", name)


def may_matter(kind: str, action: str | None, repos: Sequence[Repo]) -> bool:
    """Whether a delivery can be of use to one of the repositories, by the little that GitHub lists of it."""
    if (kind, action) == ("check_run", "rerequested"):
        return any(repo.check_pins for repo in repos)
    if kind in ("workflow_run", "check_run", "status"):
        return action in ("completed", None) and any(repo.nightly or repo.auto_bisect for repo in repos)
    if kind == "pull_request":
        return any(action in _pull_actions(repo) for repo in repos)
    return (kind, action) == ("issue_comment", "created")


def _pull_actions(repo: Repo) -> tuple[str, ...]:
    return ("synchronize", "closed", *(("opened", "reopened") if repo.check_pins else ()))


def workflow_file(path: str) -> str:
    """The file's name in a run's path, such as `.github/workflows/ci.yml@main`."""
    return path.partition("@")[0].rpartition("/")[2]


def is_nightly(repo: Repo, *names: str) -> bool:
    """Whether the config's `nightly` list matches any of the names."""
    return any(name == pattern or fnmatchcase(name, pattern) for pattern in repo.nightly for name in names)


def check_text(*parts: str | None) -> str:
    """A check's summary and text as one log, cut to its end."""
    return "\n".join(filter(None, parts))[-_LONGEST_OUTPUT:]


def _comment(payload: Json, name: str, repo: Repo) -> Event | None:
    if payload["action"] != "created":
        return None
    comment, issue = payload["comment"], payload["issue"]
    body, user = comment["body"] or "", comment["user"]
    if user.get("type") == "Bot" or has_any_marker(body) or (text := find_command(body)) is None:
        return None
    return Commented(
        repo=name,
        thread=issue["number"],
        is_pull=issue.get("pull_request") is not None,
        was_open=issue.get("state") != "closed",
        comment=comment["id"],
        user=user["login"],
        text=text.encode(errors="replace").decode(),
        body=body[:_LONGEST_BODY].encode(errors="replace").decode() if _may_have_script(text, body) else "",
    )


def _may_have_script(command: str, body: str) -> bool:
    return ("```" in body or "~~~" in body) and bool(re.search(r"\d[.-]\d", command))


def _pull(payload: Json, name: str, repo: Repo) -> Event | None:
    if payload["action"] not in _pull_actions(repo):
        return None
    pull = payload["pull_request"]
    change = f"{payload['action']}:{pull['head']['sha']}:{pull.get('updated_at')}"
    return PullChanged(repo=name, thread=pull["number"], change=change)


def _run(payload: Json, name: str, repo: Repo) -> Event | None:
    run = payload["workflow_run"]
    if payload["action"] != "completed":
        return None
    path = run.get("path") or payload["workflow"]["path"]
    scheduled = run["event"] == "schedule"
    on_default_branch = scheduled or run["head_branch"] == payload["repository"].get("default_branch")
    listed = is_nightly(repo, workflow_file(path), path.partition("@")[0])
    # A PR's run is never a nightly, even if its branch, in a fork, has the default branch's name.
    nightly = listed and on_default_branch and run["event"] not in NO_NIGHTLY_EVENTS
    fields = {"kind": "run", "repo": name, "id": run["id"], "name": workflow_file(path), "sha": run["head_sha"]}
    fields |= {"attempt": run.get("run_attempt", 1), "url": run.get("html_url"), "branch": run["head_branch"]}
    return _finished(fields | {"scheduled": scheduled}, run["conclusion"], run["created_at"], nightly, repo)


def _check(payload: Json, name: str, repo: Repo) -> Event | None:
    check = payload["check_run"]
    if (payload["action"], check["name"]) == ("rerequested", PIN_CHECK_NAME) and repo.check_pins:
        # GitHub lists no pull request for a fork's commit, so the check run carries the number itself.
        thread = check.get("external_id") or next((pull["number"] for pull in check.get("pull_requests") or ()), None)
        change = f"rerequested:{check['head_sha']}:{check['id']}"
        return PullChanged(repo=name, thread=int(thread), change=change) if thread else None
    if payload["action"] != "completed" or check["name"] in OWN_CHECKS:
        return None
    # Cloud Build adds its project to the trigger's name, in parentheses.
    nightly = is_nightly(repo, check["name"], check["name"].partition(" (")[0])
    is_job = (check.get("app") or {}).get("slug") == ACTIONS_APP
    if is_job and not nightly:
        return None  # its workflow run follows, with all the jobs
    output = check.get("output") or {}
    fields = {"kind": "check", "repo": name, "id": check["id"], "name": check["name"], "sha": check["head_sha"]}
    fields |= {"url": check.get("html_url"), "has_job_log": is_job}
    fields["output"] = check_text(output.get("summary"), output.get("text")).encode(errors="replace").decode()
    return _finished(fields, check["conclusion"], check.get("started_at") or check["completed_at"], nightly, repo)


def _status(payload: Json, name: str, repo: Repo) -> Event | None:
    if payload["context"] in OWN_CHECKS:
        return None
    fields = {"kind": "status", "repo": name, "id": payload["id"], "name": payload["context"], "sha": payload["sha"]}
    fields["url"] = payload.get("target_url")
    return _finished(fields, payload["state"], payload["created_at"], is_nightly(repo, payload["context"]), repo)


def _finished(fields: Json, conclusion: str | None, started: str, nightly: bool, repo: Repo) -> Event | None:
    cancelled = conclusion == CANCELLED and (fields["kind"] == "run" or fields.get("has_job_log", False))
    passed, failed = conclusion == PASSED, conclusion in FAILED or cancelled
    if not ((nightly and (passed or failed)) or (repo.auto_bisect and failed)):
        return None
    seconds = datetime.fromisoformat(started).timestamp()
    return Finished(**fields, passed=passed, cancelled=cancelled, nightly=nightly, started=seconds)


_READERS: dict[str, Callable[[Json, str, Repo], Event | None]] = {
    "issue_comment": _comment,
    "pull_request": _pull,
    "workflow_run": _run,
    "check_run": _check,
    "status": _status,
}
EVENT_NAMES = tuple(_READERS)
