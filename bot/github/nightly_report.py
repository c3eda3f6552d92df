"""Where a nightly's verdict goes: the PR that brought the culprit in, or else the one tracking issue."""

from github.Repository import Repository

from bot.github import replies
from bot.github.client import unless_refused
from bot.github.comments import find_issue
from bot.github.context import Context
from bot.github.marker import marked
from bot.github.records import Nightlies, NightlyReports
from bot.record.bisection import Bisection
from bot.record.history import CONSUMER
from bot.record.verdict import Verdict

_TRACKING_KEY = "nightly"


def choose_thread(context: Context, api: Repository, repo: str, bisection: Bisection) -> int:
    """The number of the PR or issue that gets a nightly's report. It is recorded, so that commands work there."""
    with context.lock(f"reports:{repo}"):
        thread = _merged_pull(api, _guilty_commit(bisection.verdict)) or _tracking_issue(context, api)
        reports = context.records.load(NightlyReports, repo, thread)
        if bisection.id not in reports.bisections:
            reports.bisections.append(bisection.id)
            context.records.save(reports, repo, thread)
    return thread


def green_line(context: Context, repo: str, bisection: Bisection) -> str | None:
    """The report's first line, once the nightly passes again."""
    incidents = context.records.load(Nightlies, repo).incidents.values()
    incident = next((incident for incident in incidents if incident.bisection == bisection.id), None)
    return replies.green_again(incident.green.url) if incident and incident.green else None


def _guilty_commit(verdict: Verdict | None) -> str | None:
    """The consumer's commit that brought the failure in: the culprit itself, or the pin update that holds it."""
    if verdict is None or verdict.commit is None:
        return None
    if verdict.repository == CONSUMER:
        return verdict.commit.sha
    return verdict.aftermath.brought_in_by if verdict.aftermath else None


def _merged_pull(api: Repository, commit: str | None) -> int | None:
    if commit:
        with unless_refused():
            return next((pull.number for pull in api.get_commit(commit).get_pulls() if pull.merged_at), None)
    return None


def _tracking_issue(context: Context, api: Repository) -> int:
    if issue := find_issue(context.account, api, _TRACKING_KEY):
        return issue.number
    return api.create_issue(replies.TRACKING_TITLE, marked(replies.TRACKING_BODY, _TRACKING_KEY)).number
