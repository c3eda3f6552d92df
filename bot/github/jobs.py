"""Jobs of CI, whether they report as a workflow's job, a check or a status, and what their logs say."""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import IntEnum, auto
from itertools import islice
from typing import BinaryIO

from github.CheckRun import CheckRun
from github.CommitStatus import CommitStatus
from github.Repository import Repository

from bot.github.client import unless_refused
from bot.github.events import ACTIONS_APP, FAILED, Finished, check_text
from bot.github.job_logs import find_commit, job_log
from workers.diagnosis import Diagnosis, diagnose
from workers.diagnosis.signature import NO_MESSAGE

_MOST_LOGS = 50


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

    @classmethod
    def of_check(cls, check: CheckRun) -> "Job":
        log_id = check.id if check.app and check.app.slug == ACTIONS_APP else None
        output = check_text(check.output.summary, check.output.text)
        return cls(check.name, check.head_sha, check.html_url, log_id, output)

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
    INFRASTRUCTURE = auto()
    RECOGNISED = auto()


@dataclass(frozen=True)
class FailedJob:
    """A failed job, with what its log says: the failure, and the XLA commit that it built if it names one."""

    job: Job
    clarity: Clarity = Clarity.NOTHING
    target: Diagnosis | None = None
    xla_commit: str | None = None

    @property
    def signature(self) -> str:
        """Equal for jobs that failed in the same way; empty if the log says nothing."""
        return self.target.key.signature if self.target else ""


def _clarity(job: Job, diagnosis: Diagnosis) -> Clarity:
    if diagnosis.infrastructure:
        return Clarity.INFRASTRUCTURE
    if diagnosis.key.kind != "unknown":
        return Clarity.RECOGNISED
    # A check's text is mostly a summary such as "Build failed", which no trial would print.
    return Clarity.LAST_WORDS if job.log_id and diagnosis.key.message != NO_MESSAGE else Clarity.NOTHING


def jobs_of_run(api: Repository, run: int, conclusions: tuple[str, ...] = FAILED) -> list[Job]:
    """The jobs of a workflow run that ended with one of `conclusions`."""
    with unless_refused():
        jobs = api.get_workflow_run(run).jobs()
        return [Job(job.name, job.head_sha, job.html_url, job.id) for job in jobs if job.conclusion in conclusions]
    return []


def failed_jobs(api: Repository, event: Finished) -> list[Job]:
    """The failed jobs behind an event: those of its workflow run, or else the event itself as a job."""
    return (jobs_of_run(api, event.id) if event.kind == "run" else []) or [Job.of_event(event)]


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
        distinct: dict[str, FailedJob] = {}
        for failure in failures:
            if failure.clarity == clearest != Clarity.INFRASTRUCTURE:
                distinct.setdefault(failure.signature, failure)
        return list(distinct.values())

    def xla_commit(self, job: Job) -> str | None:
        """The XLA commit that the job's log names, by `nightly_commit_pattern`."""
        with self._log(job) as log:
            return self._commit_in(log) if log else None

    def _read(self, job: Job) -> FailedJob:
        with self._log(job) as log:
            if log is None:
                return FailedJob(job)
            diagnosis = diagnose(log)
            clarity = _clarity(job, diagnosis)
            return FailedJob(job, clarity, None if clarity is Clarity.NOTHING else diagnosis, self._commit_in(log))

    def _commit_in(self, log: BinaryIO) -> str | None:
        return find_commit(log, self._commit_pattern) if self._commit_pattern else None

    @contextmanager
    def _log(self, job: Job) -> Iterator[BinaryIO | None]:
        if job.log_id is None:
            yield io.BytesIO(job.output.encode(errors="replace")) if job.output else None
        else:
            with job_log(self._api, job.log_id, self._limit_mb) as log:
                yield log
