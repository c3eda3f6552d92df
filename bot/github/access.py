"""Find out, without writing anything, whether the credentials can do the bot's work."""

from collections.abc import Callable, Iterator

from github.Repository import Repository

from bot.github.account import Account
from bot.github.client import RefusedError, unless_refused
from bot.github.events import EVENT_NAMES
from bot.github.hooks import WEBHOOK_PATH, own_hooks
from workers.config.errors import UserError
from workers.config.variables import Variables

APP_PERMISSIONS = {
    "actions": "read",
    "checks": "write",
    "contents": "read",
    "issues": "write",
    "pull_requests": "write",
    "statuses": "read",
}


def check_access(variables: Variables, repo: str, service_url: str | None = None) -> list[str]:
    """What the credentials cannot do on `repo`: one sentence for each problem, with its remedy."""
    account = Account(variables)
    if not account.can_write:
        return ["There is no credential for GitHub; set XLA_BISECT_GITHUB_TOKEN, or the App's id and key."]
    try:
        return list(_app_problems(account, repo) if account.is_app else _token_problems(account, repo, service_url))
    except UserError as error:
        if not (isinstance(error, RefusedError) and error.gone):
            return [str(error)]
        if account.is_app:
            return [f"The App is not installed on {repo}; install it there, or correct the name."]
        return [f"The token cannot see {repo}; give it access, or correct the name.{_kind_of_token(account)}"]


def access_limits(variables: Variables, repo: str) -> list[str]:
    """What a token that is good enough still cannot do, because of its kind or its account's role."""
    account = Account(variables)
    if account.is_app:
        return []
    with account.repository(repo) as api:
        limits = []
        if _is_refused(lambda: api.get_hooks().get_page(0)):
            limits.append("only admins see webhooks, so the hook is unchecked and missed deliveries are not recovered")
        if account.is_fine_grained:
            limits.append("a fine-grained token cannot read checks, so it misses their logs and jobs that time out")
        return limits


def _kind_of_token(account: Account) -> str:
    if not account.is_fine_grained:
        return " A classic token needs the scope `repo`."
    return " A fine-grained token does not work for an outside collaborator; use a classic one, or an App."


def _app_problems(account: Account, repo: str) -> Iterator[str]:
    installation = account.installation(repo)
    if account.has_moved(repo):
        yield f"{repo} was renamed or moved, and its deliveries carry the new name; put that into the config."
    for name, level in APP_PERMISSIONS.items():
        if installation["permissions"].get(name) not in (level, "write"):
            yield f"The App lacks the permission `{name}: {level}` on {repo}; add it, and approve it there."
    yield from _event_problems(f"The App on {repo}", installation["events"])


def _token_problems(account: Account, repo: str, service_url: str | None) -> Iterator[str]:
    with account.repository(repo) as api:
        owner, role = api.complete().owner.login, None
        if (name := api.raw_data["full_name"]).lower() != repo.lower():
            yield f"{repo} is now {name}, and its deliveries carry that name; put it into the config."
        with unless_refused():
            role = api.get_collaborator_permission(account.login or owner)
        if role is None:
            remedy = f"use one of an account with write permission there.{_kind_of_token(account)}"
            yield f"The token cannot tell who may write to {repo}; {remedy}"
        if _is_refused(lambda: api.get_workflow_runs().get_page(0)):
            yield f"The token cannot read the job logs of {repo}; give it the permission `Actions: read`."
        if not _is_refused(lambda: api.get_hooks().get_page(0)):
            yield from _hook_problems(api, repo, service_url)
        elif role != "write":
            remedy = "the permission `Webhooks: read`" if account.is_fine_grained else "the scope `read:repo_hook`"
            yield f"The token cannot recover missed deliveries of {repo}; give it {remedy}."


def _hook_problems(api: Repository, repo: str, service_url: str | None) -> Iterator[str]:
    if hooks := [hook for hook in own_hooks(api, service_url) if hook.active]:
        yield from _event_problems(f"The webhook of {repo}", [event for hook in hooks for event in hook.events])
    else:
        address = f"{(service_url or 'https://YOUR_HOST').rstrip('/')}{WEBHOOK_PATH}"
        yield f"{repo} has no active webhook that is known to lead to this service; add one for {address}."


def _event_problems(subscriber: str, events: list[str]) -> Iterator[str]:
    if "*" not in events and (missing := [name for name in EVENT_NAMES if name not in events]):
        yield f"{subscriber} does not get the events {', '.join(missing)}; subscribe it to them."


def _is_refused(call: Callable[[], object]) -> bool:
    with unless_refused():
        call()
        return False
    return True
