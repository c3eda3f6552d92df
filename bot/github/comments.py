"""Keep exactly one comment under a key, however often and wherever an earlier attempt broke off."""

from github.GithubObject import NotSet
from github.Issue import Issue
from github.IssueComment import IssueComment
from github.Repository import Repository

from bot.github.account import Account
from bot.github.client import GONE, unless_refused
from bot.github.marker import has_marker, marked


def keep_comment(account: Account, thread: Issue, key: str, body: str, known: int | None = None) -> IssueComment:
    """Edit the bot's comment for `key`, or post it. `known` is its id if remembered, which saves reading the thread."""
    text = marked(body, key)
    if known and _edit(comment := thread.get_comment(known), text):
        return comment
    for comment in own_comments(account, thread, key):
        if comment.body == text or _edit(comment, text):
            return comment
    return thread.create_comment(text)


def remove_copies(account: Account, thread: Issue, key: str, kept: int) -> None:
    """Delete every comment for `key` but `kept`. A post that timed out and was repeated can land after all."""
    for comment in own_comments(account, thread, key):
        if comment.id != kept:
            with unless_refused():
                comment.delete()


def own_comments(account: Account, thread: Issue, key: str) -> list[IssueComment]:
    """The bot's comments for `key`."""
    return [each for each in thread.get_comments() if has_marker(each.body, key) and account.wrote(each.user)]


def _edit(comment: IssueComment, text: str) -> bool:
    """Returns False if the comment has been deleted."""
    with unless_refused(*GONE):
        comment.edit(text)
        return True
    return False


def find_issue(account: Account, api: Repository, key: str) -> Issue | None:
    """The open issue that the bot wrote for `key`."""
    issues = api.get_issues(state="open", creator=account.login or NotSet)
    return next((issue for issue in issues if has_marker(issue.body, key) and account.wrote(issue.user)), None)
