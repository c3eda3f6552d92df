"""The failure that a command points to, by a CI job's name or address."""

import re
from dataclasses import replace

from github.PullRequest import PullRequest
from github.Repository import Repository

from bot.github import replies
from bot.github.client import unless_refused
from bot.github.commands import MistakeError
from bot.github.events import CANCELLED, FAILED
from bot.github.jobs import FailedJob, Job, LogReader, ended_with, failures_of_run
from bot.github.pull_request import failed_on, has_tested

_RUN = re.compile(r"/actions/runs/(\d{1,19})(?:/attempts/(\d{1,4}))?/?(?:[?#]|$)")
_JOB = re.compile(r"/actions/runs/\d+/jobs?/(\d{1,19})")
_CHECK = re.compile(r"(?:(?<!/actions)/runs/|check_run_id=)(\d{1,19})")


def named_failure(api: Repository, pull: PullRequest | None, typed: str, log_mb: float) -> FailedJob:
    """Raises `MistakeError` with the reply if no such job has failed, or only its machine did."""
    failed = failed_on(api, pull) if pull else []
    jobs = [job for job in failed if job.url == typed] or _at_address(api, typed) or _with_name(failed, typed)
    if not jobs:
        raise MistakeError(replies.no_such_job(typed, list(dict.fromkeys(job.name for job in failed))))
    if not (causes := LogReader(api, log_mb).causes(jobs)):
        raise MistakeError(replies.machine_failed(jobs[0].name))
    failure = causes[0]
    if pull and not has_tested(api, pull, failure.job.sha):
        # Another branch's job says what to look for. Its code must not run with this PR's trust.
        return replace(failure, job=replace(failure.job, sha=pull.head.sha), merge=None)
    return failure


def _at_address(api: Repository, address: str) -> list[Job]:
    """Only the number is taken from the address, and is looked up in this repository."""
    with unless_refused():
        if found := _JOB.search(address):
            return ended_with(api, [Job.of_json(api.get_workflow_job(int(found[1])).raw_data)], (*FAILED, CANCELLED))
        if found := _CHECK.search(address):
            return ended_with(api, [Job.of_check(api.get_check_run(int(found[1])))], (*FAILED, CANCELLED))
        if found := _RUN.search(address):
            return failures_of_run(api, int(found[1]), int(found[2]) if found[2] else None, cancelled=False)
    return []


def _with_name(jobs: list[Job], typed: str) -> list[Job]:
    """Those with just these words, or else with all of them. GitHub shows a name with its workflow's and its event."""
    words = _words(typed) - {"pull_request"}
    names = {job: _words(job.name) for job in jobs}
    holding = [job for job in jobs if words and words <= names[job]]
    within = [job for job in jobs if "/" in typed and "://" not in typed and names[job] and names[job] <= words]
    exact = [job for job in holding if words == names[job]]
    return exact or holding or sorted(within, key=lambda job: -len(names[job]))[:1]


def _words(name: str) -> set[str]:
    return set(re.findall(r"\w+(?:\.\d+)*", name.lower()))
