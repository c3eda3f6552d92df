"""Jobs of CI, whether they report as a workflow's job, a check or a status, and what their logs say."""

import io
import re
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from enum import IntEnum, auto
from itertools import islice
from typing import BinaryIO

from github.CheckRun import CheckRun
from github.CommitStatus import CommitStatus
from github.Repository import Repository

from bot.github.client import get_page, unless_refused
from bot.github.events import ACTIONS_APP, CANCELLED, FAILED, Finished, Json, check_text
from bot.github.job_logs import find_commit, job_log
from workers.config.grouping import grouped
from workers.diagnosis import LINES_OF_A_LOG, Diagnosis, diagnose, read_pass
from workers.diagnosis.contrast import contrasted
from workers.diagnosis.signature import NO_MESSAGE

_MOST_LOGS = 50
_OUT_OF_TIME = "has exceeded the maximum execution time"
_STOPPED = re.compile(f"operation was cancell?ed|{_OUT_OF_TIME}")
# What actions/checkout prints, near the start of a job, when it fetches a PR.
_MERGE = re.compile(rb"\+([0-9a-f]{40}):refs/remotes/pull/\d+/merge")
_START_BYTES = 1 << 20


@dataclass(frozen=True)
class Job:
    """One piece of CI that passed or failed, and where its log is."""

    name: str
    sha: str
    url: str | None = None
    log_id: int | None = None
    """For a job in GitHub Actions."""
    output: str = ""
    """The text of a check, which may hold a log."""
    timed_out: bool = False
    conclusion: str | None = None

    @classmethod
    def of_check(cls, check: CheckRun) -> "Job":
        log_id = check.id if check.app and check.app.slug == ACTIONS_APP else None
        output = check_text(check.output.summary, check.output.text)
        return cls(check.name, check.head_sha, check.html_url, log_id, output, conclusion=check.conclusion)

    @classmethod
    def of_json(cls, job: Json) -> "Job":
        """From GitHub's description of a workflow's job."""
        return cls(job["name"], job["head_sha"], job["html_url"], job["id"], conclusion=job["conclusion"])

    @classmethod
    def of_status(cls, status: CommitStatus, sha: str) -> "Job":
        return cls(status.context, sha, status.target_url)

    @classmethod
    def of_event(cls, event: Finished) -> "Job":
        return cls(event.name, event.sha, event.url, event.id if event.has_job_log else None, event.output)


class Clarity(IntEnum):
    """How much a failed job's log tells."""

    NOTHING = auto()
    LAST_WORDS = auto()
    TIMED_OUT = auto()
    INFRASTRUCTURE = auto()
    RECOGNISED = auto()


@dataclass(frozen=True)
class FailedJob:
    """A failed job, with what its log says: the failure, and the XLA commit that it built if it names one."""

    job: Job
    clarity: Clarity = Clarity.NOTHING
    target: Diagnosis | None = None
    xla_commit: str | None = None
    merge: str | None = None
    """For a PR, the merge into its base that the job checked out."""

    @property
    def signature(self) -> str:
        """Equal for jobs that failed in the same way; empty if the log says nothing."""
        return self.target.key.signature if self.target else ""


def _clarity(job: Job, diagnosis: Diagnosis) -> Clarity:
    # The runner's last words for a job that it stops are those of a fault of the machine.
    if job.timed_out and (diagnosis.key.kind == "unknown" or _STOPPED.search(diagnosis.key.error)):
        return Clarity.TIMED_OUT
    if diagnosis.infrastructure:
        return Clarity.INFRASTRUCTURE
    if diagnosis.key.kind != "unknown":
        return Clarity.RECOGNISED
    # A check's text is mostly a summary such as "Build failed", which no trial would print.
    return Clarity.LAST_WORDS if job.log_id and diagnosis.key.message != NO_MESSAGE else Clarity.NOTHING


def jobs_of_run(
    api: Repository, run: int, conclusions: tuple[str, ...] = FAILED, attempt: int | None = None
) -> list[Job]:
    """The jobs of a workflow run that ended with one of `conclusions`, in its latest attempt unless one is named.

    With `CANCELLED` among them, that means those which ran out of time.
    """
    url: str | None = f"{api.url}/actions/runs/{run}/jobs?per_page=100&filter={'all' if attempt else 'latest'}"
    listed = []
    with unless_refused():
        while url:
            page, url = get_page(api.requester, url)
            listed += [job for job in page["jobs"] if not attempt or job.get("run_attempt", attempt) == attempt]
    return ended_with(api, map(Job.of_json, listed), conclusions)


def ended_with(api: Repository, jobs: Iterable[Job], conclusions: tuple[str, ...]) -> list[Job]:
    """The jobs with one of `conclusions`. Of the cancelled ones, only those count that ran out of time."""
    ended = [job for job in dict.fromkeys(jobs) if job.conclusion in conclusions]
    cancelled = [job for job in ended if job.conclusion == CANCELLED and job.log_id]
    return [job for job in ended if job.conclusion != CANCELLED] + timed_out(api, cancelled)


def timed_out(api: Repository, cancelled: Iterable[Job]) -> list[Job]:
    """Those cancelled jobs that ran out of time. Only an annotation tells them from the ones that someone stopped."""
    found = []
    for job in islice(cancelled, _MOST_LOGS):
        with unless_refused():
            annotations, _ = get_page(api.requester, f"{api.url}/check-runs/{job.log_id}/annotations?per_page=100")
            if any(_OUT_OF_TIME in (annotation["message"] or "") for annotation in annotations):
                found.append(replace(job, timed_out=True))
    return found


def failures_of_run(api: Repository, run: int, attempt: int | None, *, cancelled: bool) -> list[Job]:
    """A run's jobs that failed or ran out of time. None count in a run that someone cancelled."""
    jobs = jobs_of_run(api, run, (*FAILED, CANCELLED), attempt)
    return jobs if not cancelled or any(job.timed_out for job in jobs) else []


def failed_jobs(api: Repository, event: Finished) -> list[Job]:
    """The failed jobs behind an event: those of its workflow run, or else the event itself as a job."""
    if event.kind != "run":
        return timed_out(api, [Job.of_event(event)]) if event.cancelled else [Job.of_event(event)]
    jobs = failures_of_run(api, event.id, event.attempt, cancelled=event.cancelled)
    return jobs if jobs or event.cancelled else [Job.of_event(event)]


def trigger_of(api: Repository, job: int) -> str | None:
    """The kind of event that started a job's workflow run."""
    with unless_refused():
        return api.get_workflow_run(api.get_workflow_job(job).run_id).event
    return None


class LogReader:
    """Downloads and diagnoses the logs of jobs."""

    def __init__(self, api: Repository, limit_mb: float, commit_pattern: str | None = None) -> None:
        self._api = api
        self._limit_mb = limit_mb
        self._commit_pattern = commit_pattern

    def causes(self, jobs: Iterable[Job]) -> list[FailedJob]:
        """One job for each failure that is worth a bisection. Failures of the infrastructure are not."""
        failures = [self._read(job) for job in islice(jobs, _MOST_LOGS)]
        # Only the clearest logs count: a job that says little has mostly just waited for one that says more.
        clearest = max((failure.clarity for failure in failures), default=None)
        telling = (failure for failure in failures if failure.clarity == clearest != Clarity.INFRASTRUCTURE)
        return [same[0] for same in grouped(telling, lambda failure: failure.signature).values()]

    def xla_commit(self, job: Job) -> str | None:
        """The XLA commit that the job's log names, by `nightly_commit_pattern`."""
        with self._log(job) as log:
            return self._commit_in(log) if log else None

    def contrasted(self, target: Diagnosis | None, green: Job | None) -> Diagnosis | None:
        """A failure that was not recognised, less what the same job printed when it last passed."""
        if not (target and target.key.weak and green):
            return target
        with self._log(green) as log:
            return contrasted(target, read_pass(log, LINES_OF_A_LOG)) if log else target

    def _read(self, job: Job) -> FailedJob:
        with self._log(job) as log:
            if log is None:
                return FailedJob(job, Clarity.TIMED_OUT if job.timed_out else Clarity.NOTHING)
            merge = _MERGE.search(log.read(_START_BYTES))
            log.seek(0)
            diagnosis = diagnose(log)
            clarity = _clarity(job, diagnosis)
            target = None if clarity in (Clarity.NOTHING, Clarity.TIMED_OUT) else diagnosis
            return FailedJob(job, clarity, target, self._commit_in(log), merge[1].decode() if merge else None)

    def _commit_in(self, log: BinaryIO) -> str | None:
        return find_commit(log, self._commit_pattern) if self._commit_pattern else None

    def _log(self, job: Job) -> AbstractContextManager[BinaryIO | None]:
        if job.log_id is None:
            return nullcontext(io.BytesIO(job.output.encode(errors="replace")) if job.output else None)
        return job_log(self._api, job.log_id, self._limit_mb)
