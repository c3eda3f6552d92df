"""Keep exactly one comment under a key, however often and wherever an earlier attempt broke off."""

from github.Issue import Issue
from github.IssueComment import IssueComment

from bot.github.account import Account
from bot.github.client import RefusedError, explained, unless_refused
from bot.github.marker import has_marker, marked


def keep_comment(account: Account, thread: Issue, key: str, body: str, known: int | None = None) -> IssueComment:
    """`known` saves reading the thread, and with it the removal of any second copy."""
    text = marked(body, key)
    if known and _edit(comment := thread.get_comment(known), text):
        return comment
    mine = [each for each in thread.get_comments() if has_marker(each.body, key) and account.wrote(each.user)]
    # A POST that timed out can still land after the one that repeated it.
    for copy in mine[1:]:
        with unless_refused():
            copy.delete()
    if mine and (mine[0].body == text or _edit(mine[0], text)):
        return mine[0]
    return thread.create_comment(text)


def _edit(comment: IssueComment, text: str) -> bool:
    try:
        with explained():
            comment.edit(text)
    except RefusedError as error:
        if error.gone:
            return False
        raise
    return True
