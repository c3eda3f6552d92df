"""Find out, without writing anything, whether the credentials can do the bot's work."""

from collections.abc import Callable, Iterator

from github.Repository import Repository

from bot.github.account import Account
from bot.github.client import RefusedError, explained
from bot.github.events import EVENT_NAMES
from bot.github.recovery import WEBHOOK_PATH, own_hooks
from config.errors import UserError
from config.variables import Variables

APP_PERMISSIONS = {
    "actions": "read",
    "checks": "write",
    "contents": "read",
    "issues": "write",
    "pull_requests": "write",
    "statuses": "read",
}


def check_access(variables: Variables, repo: str) -> list[str]:
    """What the credentials cannot do on `repo`: one sentence for each problem, with its remedy."""
    account = Account(variables)
    if not account.can_write:
        return ["There is no credential for GitHub; set XLA_BISECT_GITHUB_TOKEN, or the App's id and key."]
    try:
        return list(_app_problems(account, repo) if account.is_app else _token_problems(account, repo))
    except UserError as error:
        if not (isinstance(error, RefusedError) and error.gone):
            return [str(error)]
        if account.is_app:
            return [f"The App is not installed on {repo}; install it there, or correct the name."]
        return [f"The token cannot see {repo}; give it access, or correct the name."]


def _app_problems(account: Account, repo: str) -> Iterator[str]:
    installation = account.installation(repo)
    for name, level in APP_PERMISSIONS.items():
        if installation["permissions"].get(name) not in (level, "write"):
            yield f"The App lacks the permission `{name}: {level}` on {repo}; add it, and approve it there."
    yield from _event_problems(f"The App on {repo}", installation["events"])


def _token_problems(account: Account, repo: str) -> Iterator[str]:
    with account.repository(repo) as api:
        owner = api.complete().owner.login
        if _is_refused(lambda: api.get_collaborator_permission(account.login or owner)):
            yield f"The token cannot tell who may write to {repo}; use one of an account with write permission there."
        if _is_refused(lambda: api.get_workflow_runs().get_page(0)):
            yield f"The token cannot read the job logs of {repo}; give it the permission `Actions: read`."
        if _is_refused(lambda: own_hooks(api)):
            yield f"The token cannot recover missed deliveries of {repo}; give it the permission `Webhooks: read`."
        else:
            yield from _hook_problems(api, repo)


def _hook_problems(api: Repository, repo: str) -> Iterator[str]:
    if hooks := [hook for hook in own_hooks(api) if hook.active]:
        yield from _event_problems(f"The webhook of {repo}", [event for hook in hooks for event in hook.events])
    else:
        yield f"{repo} has no active webhook whose address ends in {WEBHOOK_PATH}; add one that leads to the service."


def _event_problems(subscriber: str, events: list[str]) -> Iterator[str]:
    if "*" not in events and (missing := [name for name in EVENT_NAMES if name not in events]):
        yield f"{subscriber} does not get the events {', '.join(missing)}; subscribe it to them."


def _is_refused(call: Callable[[], object]) -> bool:
    try:
        with explained():
            call()
    except RefusedError:
        return True
    return False
