"""Tell the service's own webhooks from those of other services, whose addresses often end in the same way."""

from contextlib import suppress
from urllib.parse import urlsplit

from github.Hook import Hook
from github.Repository import Repository

from bot.github.client import get_page, unless_refused

WEBHOOK_PATH = "/webhook"
# The receiver's answers to a signed delivery. GitHub keeps them, so they show where a hook leads.
ACCEPTED, IGNORED, SEEN_BEFORE = "Accepted.", "Ignored.", "Seen before."


def own_hooks(api: Repository, service_url: str | None = None, proven: set[str] | None = None) -> list[Hook]:
    """The repository's webhooks that lead to this service. `proven` remembers the addresses known to do so."""
    hooks = [hook for hook in api.get_hooks() if urlsplit(hook.config.get("url", "")).path.endswith(WEBHOOK_PATH)]
    host, proven = urlsplit(service_url or "").hostname, set() if proven is None else proven
    at_home = [hook for hook in hooks if host and urlsplit(hook.config["url"]).hostname == host]
    if known := [hook for hook in at_home or hooks if hook.config["url"] in proven]:
        return known
    answers = [(hook, _answers_as_we_do(api, hook)) for hook in at_home or hooks]
    own = [hook for hook, is_own in answers if is_own]
    proven.update(hook.config["url"] for hook in own)
    # A hook that was never answered is taken for ours only if nothing speaks against that.
    return own or [hook for hook, is_own in answers if is_own is None and (at_home or not host)]


def _answers_as_we_do(api: Repository, hook: Hook) -> bool | None:
    """By the latest delivery that was answered. None if there is none, or its answer was empty."""
    path = f"{api.url}/hooks/{hook.id}/deliveries"
    with unless_refused(), suppress(StopIteration):
        listed, _ = get_page(api.requester, f"{path}?per_page=100")
        answered = next(each for each in listed if 200 <= each["status_code"] < 300)
        answer = api.requester.requestJsonAndCheck("GET", f"{path}/{answered['id']}")[1]["response"]["payload"]
        return answer in (ACCEPTED, IGNORED, SEEN_BEFORE) if answer else None
    return None
