"""Post a report without the service, as a job in GitHub Actions does."""

import time
from collections.abc import Callable
from typing import TypeVar

from github.Repository import Repository

from bot.check import Forecast
from bot.github.account import Account
from bot.github.client import GitHubDownError
from bot.github.comments import find_issue, keep_comment
from bot.github.marker import marked
from bot.github.pin_report import report_forecast
from workers.config.errors import UserError
from workers.config.variables import Variables

T = TypeVar("T")

_PAUSES = (1, 4, 15)
_LONGEST_PAUSE_SECONDS = 120


def post_report(variables: Variables, repo: str, number: int, body: str, key: str) -> str:
    """Create the comment for `key` on a PR or issue, or edit the one that is there. Returns its address."""
    return _patiently(
        variables, repo, lambda account, api: keep_comment(account, api.get_issue(number), key, body).html_url
    )


def post_forecast(variables: Variables, repo: str, number: int, forecast: Forecast, upstream: str) -> str | None:
    """Show a check's findings on its PR. Returns the comment's address, if there is one."""
    return _patiently(variables, repo, lambda account, api: report_forecast(account, api, number, forecast, upstream))


def keep_issue(variables: Variables, repo: str, key: str, title: str, body: str) -> str:
    """Open the issue for `key`, or edit the one that is open. Returns its address."""

    def write(account: Account, api: Repository) -> str:
        if issue := find_issue(account, api, key):
            issue.edit(title=title, body=marked(body, key))
        return (issue or api.create_issue(title, marked(body, key))).html_url

    return _patiently(variables, repo, write)


def close_issue(variables: Variables, repo: str, key: str, comment: str) -> None:
    def write(account: Account, api: Repository) -> None:
        if issue := find_issue(account, api, key):
            keep_comment(account, issue, key, comment)
            issue.edit(state="closed")

    _patiently(variables, repo, write)


def _patiently(variables: Variables, repo: str, write: Callable[[Account, Repository], T]) -> T:
    account = Account(variables)
    if not account.can_write:
        raise UserError("Commenting needs a credential for GitHub; set XLA_BISECT_GITHUB_TOKEN.")
    pauses = list(_PAUSES)
    while True:
        try:
            with account.repository(repo) as api:
                return write(account, api)
        except GitHubDownError as error:
            if error.wait > _LONGEST_PAUSE_SECONDS or not pauses:
                raise
            time.sleep(max(pauses.pop(0), error.wait))
