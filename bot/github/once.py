"""Post a report without the service, as a job in GitHub Actions does."""

import time

from bot.github.account import Account
from bot.github.client import GitHubDownError
from bot.github.comments import keep_comment
from config.errors import UserError
from config.variables import Variables

_PAUSES = (1, 4, 15)
_LONGEST_PAUSE_SECONDS = 120


def post_report(variables: Variables, repo: str, number: int, body: str, key: str) -> str:
    """Create the comment for `key` on a PR or issue, or edit the one that is there. Returns its address."""
    account = Account(variables)
    if not account.can_write:
        raise UserError("Commenting needs a credential for GitHub; set XLA_BISECT_GITHUB_TOKEN.")

    def post() -> str:
        with account.repository(repo) as api:
            return keep_comment(account, api.get_issue(number), key, body).html_url

    for pause in _PAUSES:
        try:
            return post()
        except GitHubDownError as error:
            if error.wait > _LONGEST_PAUSE_SECONDS:
                raise
            time.sleep(max(pause, error.wait))
    return post()
