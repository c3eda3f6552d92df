"""Fill in a request from a PR: its commits, how far its code is trusted, and what failed in its CI."""

from itertools import islice

from github.PullRequest import PullRequest
from github.Repository import Repository
from github.WorkflowRun import WorkflowRun

from bot.github.client import unless_refused
from bot.github.events import CANCELLED, FAILED, OWN_CHECKS, PASSED
from bot.github.jobs import FailedJob, Job, LogReader, failures_of_run
from bot.record.request import Request
from workers.trial import TRUSTED

_MOST_RUNS = 100


def trust_of(pull: PullRequest) -> str:
    """`TRUSTED` for a branch of the repository itself. Each fork gets a name, and with it caches, of its own."""
    source = pull.head.repo
    if source is None:
        return f"fork:deleted/{pull.id}"
    return TRUSTED if source.full_name == pull.base.repo.full_name else f"fork:{source.full_name}"


def for_job(request: Request, failure: FailedJob) -> Request:
    """The request, aimed at a job's failure."""
    return request.but(origin=request.origin.but(job=failure.job.name, job_url=failure.job.url), target=failure.target)


def for_pull(request: Request, pull: PullRequest, failure: FailedJob | None) -> Request:
    """The request, aimed at the PR and at its failed job, if there is one."""
    request = request.but(origin=request.origin.but(thread=pull.number))
    request = request.but(pr=pull.number, base=pull.base.sha, head=pull.head.sha, trust=trust_of(pull))
    # Workflows test the PR merged into its base, and other CI its head. A fork's log can name any commit as the merge.
    if failure is None or failure.job.log_id:
        logged = failure.merge if failure and request.trust == TRUSTED else None
        request = request.but(merge=logged or pull.merge_commit_sha)
    return for_job(request, failure).but(head=failure.job.sha) if failure else request


def find_failure(api: Repository, pull: PullRequest, log_mb: float) -> FailedJob | None:
    """The clearest failure among the PR's failed jobs."""
    return next(iter(LogReader(api, log_mb).causes(failed_on(api, pull))), None)


def failed_on(api: Repository, pull: PullRequest) -> list[Job]:
    """What failed at the PR's head, or while CI has no result there, in its latest runs."""
    at_head = _runs(api, head_sha=pull.head.sha)
    # A workflow's jobs are checks too, and show as such while their run is still going.
    found = _failed_in(api, at_head) + _failed_checks_and_statuses(api, pull.head.sha)
    if jobs := list({job.log_id or job.name: job for job in found}.values()):
        return jobs
    return _failed_in(api, at_head + _earlier_runs(api, pull))


def has_tested(api: Repository, pull: PullRequest, sha: str) -> bool:
    """Whether the commit is or was the PR's head."""
    return sha == pull.head.sha or any(run.head_sha == sha for run in _earlier_runs(api, pull))


def _earlier_runs(api: Repository, pull: PullRequest) -> list[WorkflowRun]:
    return [run for run in _runs(api, branch=pull.head.ref, event="pull_request") if _belongs(run, pull)]


def _runs(api: Repository, **filters: str) -> list[WorkflowRun]:
    with unless_refused():
        # PyGithub takes a branch's name as well as the object that its annotation asks for.
        return list(islice(api.get_workflow_runs(**filters), _MOST_RUNS))  # type: ignore[arg-type]
    return []


def _belongs(run: WorkflowRun, pull: PullRequest) -> bool:
    """Whether a run on a branch of that name is this PR's. Other forks and earlier PRs can use the same name."""
    same_source = run.head_repository and pull.head.repo and run.head_repository.full_name == pull.head.repo.full_name
    return bool(same_source) and run.created_at >= pull.created_at


def _failed_in(api: Repository, newest_first: list[WorkflowRun]) -> list[Job]:
    latest: dict[int, list[Job]] = {}
    for run in newest_first:
        if run.workflow_id in latest or run.conclusion not in (PASSED, CANCELLED, *FAILED):
            continue
        cancelled = run.conclusion == CANCELLED
        jobs = [] if run.conclusion == PASSED else failures_of_run(api, run.id, run.run_attempt, cancelled=cancelled)
        if jobs or not cancelled:
            latest[run.workflow_id] = jobs
    return [job for jobs in latest.values() for job in jobs]


def _failed_checks_and_statuses(api: Repository, sha: str) -> list[Job]:
    jobs: list[Job] = []
    with unless_refused():
        jobs += [Job.of_check(check) for check in api.get_commit(sha).get_check_runs() if check.conclusion in FAILED]
    with unless_refused():
        latest = {status.context: status for status in reversed(list(api.get_commit(sha).get_statuses()))}
        jobs += [Job.of_status(status, sha) for status in latest.values() if status.state in FAILED]
    return [job for job in jobs if job.name not in OWN_CHECKS]
