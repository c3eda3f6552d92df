"""What the stand-in holds. Callers set up and inspect these objects directly."""

import itertools
import time
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]

MAINTAINER = "maintainer"
BOT_USER = "bisect-bot"
APP_ID = 4242
APP_SLUG = "xla-bisect"
APP_USER = f"{APP_SLUG}[bot]"
INSTALLATION_ID = 77
HOOK_ID = 88

_ids = itertools.count(1000)


def new_id() -> int:
    return next(_ids)


@dataclass(eq=False)
class Comment:
    thread: "Thread" = field(repr=False)
    user: str
    body: str
    id: int = field(default_factory=new_id)
    reactions: set[str] = field(default_factory=set)
    earlier_bodies: list[str] = field(default_factory=list, repr=False)


@dataclass(eq=False)
class Thread:
    """An issue, or with `base` and `head`, a pull request."""

    repo: "Repo" = field(repr=False)
    number: int
    title: str
    user: str = MAINTAINER
    body: str = ""
    state: str = "open"
    base: str | None = None
    head: str | None = None
    fork: str | None = None
    merged_as: str | None = None
    test_merge: str | None = None
    """The merge into its base that GitHub makes of an open PR, for workflows to test."""
    comments: list[Comment] = field(default_factory=list)
    diffs: dict[str, str] = field(default_factory=dict)
    """The hunks of each file that a PR changes."""
    review_comments: list[Json] = field(default_factory=list)
    created: float = field(default_factory=time.time)

    @property
    def branch(self) -> str:
        return f"change-{self.number}"

    @property
    def bot_comments(self) -> list[Comment]:
        return [comment for comment in self.comments if comment.user in (BOT_USER, APP_USER)]

    def add_comment(self, user: str, body: str) -> Comment:
        comment = Comment(self, user, body)
        self.comments.append(comment)
        return comment


@dataclass(eq=False)
class Job:
    name: str
    log: str | None = None
    """None for a log that has expired."""
    conclusion: str = "failure"
    id: int = field(default_factory=new_id)
    annotations: list[Json] = field(default_factory=list)

    @classmethod
    def timed_out(cls, name: str, log: str = "") -> "Job":
        """GitHub calls it cancelled, and its log ends like that of any cancelled job."""
        message = "The job has exceeded the maximum execution time of 6h0m0s"
        annotation = {
            "path": ".github",
            "start_line": 1,
            "end_line": 1,
            "annotation_level": "failure",
            "message": message,
        }
        return cls(name, f"{log}\n##[error]The operation was canceled.", "cancelled", annotations=[annotation])


@dataclass(eq=False)
class Run:
    repo: "Repo" = field(repr=False)
    workflow: str
    sha: str
    conclusion: str | None
    jobs: list[Job]
    event: str
    branch: str
    pull: Thread | None = None
    attempt: int = 1
    id: int = field(default_factory=new_id)
    created: float = field(default_factory=time.time)
    earlier_jobs: list[list[Job]] = field(default_factory=list)

    def run_again(self, *jobs: Job) -> None:
        """Begin another attempt, which has no conclusion yet."""
        self.earlier_jobs.append(self.jobs)
        self.jobs, self.attempt, self.conclusion = list(jobs), self.attempt + 1, None

    @property
    def all_jobs(self) -> list[tuple[int, Job]]:
        """Those of every attempt, each with its attempt's number."""
        earlier = [(number, job) for number, jobs in enumerate(self.earlier_jobs, 1) for job in jobs]
        return earlier + [(self.attempt, job) for job in self.jobs]

    def check_of(self, job: Job) -> "Check":
        """Each job is also a check run, under the same id."""
        return Check(
            self.repo, job.name, self.sha, job.conclusion, app="github-actions", id=job.id, annotations=job.annotations
        )


@dataclass(eq=False)
class Check:
    """A check run, or where it is among `Repo.statuses`, a commit status."""

    repo: "Repo" = field(repr=False)
    name: str
    sha: str
    conclusion: str | None
    output: Json = field(default_factory=dict)
    app: str = "google-cloud-build"
    status: str = "completed"
    external_id: str = ""
    id: int = field(default_factory=new_id)
    created: float = field(default_factory=time.time)
    annotations: list[Json] = field(default_factory=list)


@dataclass(eq=False)
class Repo:
    name: str
    default_branch: str = "main"
    permissions: dict[str, str] = field(default_factory=lambda: {MAINTAINER: "write", BOT_USER: "admin"})
    threads: dict[int, Thread] = field(default_factory=dict)
    runs: list[Run] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    statuses: list[Check] = field(default_factory=list)
    id: int = field(default_factory=new_id)
    former_name: str | None = None
    other_hooks: dict[int, str] = field(default_factory=dict)
    """The addresses of other services' webhooks, by id."""

    @property
    def all_checks(self) -> list[Check]:
        return self.checks + [run.check_of(job) for run in self.runs for job in run.jobs]

    @property
    def issues(self) -> list[Thread]:
        return [thread for thread in self.threads.values() if thread.head is None]

    def open_issue(self, title: str = "The build fails", user: str = MAINTAINER, body: str = "") -> Thread:
        thread = Thread(self, len(self.threads) + 1, title, user, body)
        self.threads[thread.number] = thread
        return thread

    def open_pull(self, base: str, head: str, fork: str | None = None) -> Thread:
        pull = self.open_issue("Update the XLA pin")
        pull.base, pull.head, pull.fork = base, head, fork
        return pull

    def add_run(self, workflow: str, sha: str, *jobs: Job, pull: Thread | None = None) -> Run:
        """A finished run: of `pull`, or else a scheduled one. It takes its conclusion from its jobs."""
        conclusions = {job.conclusion for job in jobs}
        conclusion = next((worst for worst in ("failure", "cancelled") if worst in conclusions), "success")
        event, branch = ("pull_request", pull.branch) if pull else ("schedule", self.default_branch)
        self.runs.append(Run(self, workflow, sha, conclusion, list(jobs), event, branch, pull))
        return self.runs[-1]

    def add_check(self, name: str, sha: str, conclusion: str = "failure", text: str | None = None) -> Check:
        self.checks.append(Check(self, name, sha, conclusion, {"text": text}))
        return self.checks[-1]

    def add_status(self, context: str, sha: str, state: str = "failure") -> Check:
        self.statuses.append(Check(self, context, sha, state))
        return self.statuses[-1]


@dataclass(frozen=True)
class Token:
    user: str
    permissions: dict[str, str] | None = None
    """None for all that the bot needs."""
    repositories: list[str] | None = None
