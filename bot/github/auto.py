"""Start a bisection unasked when CI fails on a pin PR from one of the repository's own branches."""

from github.PullRequest import PullRequest
from github.Repository import Repository

from bot.github.context import Context
from bot.github.events import Finished
from bot.github.jobs import LogReader, failed_jobs
from bot.github.pins import moves_pin, same_pin
from bot.github.pull_request import for_pull, trust_of
from bot.record.request import Origin
from workers.trial import TRUSTED


def bisect_failed_pulls(context: Context, event: Finished) -> None:
    """Start a bisection for each open, trusted PR whose head just failed, if it moves the pin."""
    if event.passed or not context.settings.repos[event.repo].auto_bisect:
        return
    with context.account.repository(event.repo) as api:
        for pull in api.get_commit(event.sha).get_pulls():
            if pull.state == "open" and pull.head.sha == event.sha and trust_of(pull) == TRUSTED:
                with context.lock(f"thread:{event.repo}:{pull.number}"):
                    _bisect(context, api, event, pull)


def _bisect(context: Context, api: Repository, event: Finished, pull: PullRequest) -> None:
    if _is_covered(context, event, pull) or not moves_pin(context, event.repo, pull.base.sha, event.sha):
        return
    if causes := LogReader(api, context.settings.limits.log_mb).causes(failed_jobs(api, event)):
        request = for_pull(context.new_request(event.repo, Origin(kind="auto")), pull, causes[0])
        context.requests.submit(request, key=f"auto:{event.repo}:{pull.number}:{event.sha}")


def _is_covered(context: Context, event: Finished, pull: PullRequest) -> bool:
    """Whether this pin was already bisected on the PR. A cancelled bisection counts, so it is not started again."""
    requests = [bisection.request for bisection in context.bisections_on(event.repo, pull.number)]
    heads = [request.head for request in requests if request.mode == "culprit"]
    return any(same_pin(context, event.repo, head, event.sha) for head in heads if head)
