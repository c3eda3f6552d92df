"""Find where a nightly that now fails last passed."""

from dataclasses import dataclass
from itertools import islice

from github.GithubObject import NotSet
from github.Repository import Repository

from bot.github.client import unless_refused
from bot.github.context import Context
from bot.github.events import NO_NIGHTLY_EVENTS, PASSED, Finished
from bot.github.jobs import Job, jobs_of_run

_MOST_RUNS = 100
# How far back a check or a status is looked for. Each commit costs a call to the API.
_MOST_COMMITS = 60


@dataclass(frozen=True)
class Pass:
    """A commit at which a nightly passed, and its jobs there."""

    sha: str
    jobs: list[Job]

    def job_like(self, failed: Job) -> Job | None:
        """The passing job with the failed job's name."""
        return next((job for job in self.jobs if job.name == failed.name), None)


def find_last_pass(context: Context, api: Repository, event: Finished, remembered: str | None) -> Pass | None:
    """Ask GitHub for the latest pass before `event`.

    If it finds none within its limits, `remembered` is used: the commit of the last pass that the bot was told of.
    """
    with unless_refused():
        if found := _of_workflow(api, event) if event.kind == "run" else _on_commits(context, api, event):
            return found
    return Pass(remembered, []) if remembered else None


def _of_workflow(api: Repository, event: Finished) -> Pass | None:
    trigger = "schedule" if event.scheduled else NotSet
    runs = api.get_workflow(event.name).get_runs(branch=event.branch or NotSet, event=trigger, status=PASSED)
    for run in islice(runs, _MOST_RUNS):
        if (run.created_at.timestamp(), run.id) < event.order[:2] and run.event not in NO_NIGHTLY_EVENTS:
            return Pass(run.head_sha, jobs_of_run(api, run.id, (PASSED,)))
    return None


def _on_commits(context: Context, api: Repository, event: Finished) -> Pass | None:
    """Walk back through the commits until one has a pass, since GitHub lists checks and statuses only by commit."""
    passes = _passed_checks if event.kind == "check" else _passed_statuses
    for commit in context.consumer(event.repo, [event.sha]).log(f"-{_MOST_COMMITS}", event.sha, "--"):
        if jobs := passes(api, commit.sha, event):
            return Pass(commit.sha, jobs)
    return None


def _passed_checks(api: Repository, sha: str, event: Finished) -> list[Job]:
    checks = api.get_commit(sha).get_check_runs(check_name=event.name, filter="all")
    return [Job.of_check(check) for check in checks if check.conclusion == PASSED and check.id < event.id]


def _passed_statuses(api: Repository, sha: str, event: Finished) -> list[Job]:
    statuses = [status for status in api.get_commit(sha).get_statuses() if status.context == event.name]
    return [Job.of_status(status, sha) for status in statuses if status.state == PASSED and status.id < event.id]
