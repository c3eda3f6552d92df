"""PyGithub without its own retries and sleeps, and its failures as errors that say whether to try again."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import requests
from github import Auth, Github, GithubException
from github.Requester import Requester

from workers.config.errors import OutageError, UserError
from workers.config.variables import redact

TIMEOUT_SECONDS = 15
GONE = (404, 410)
# The version of GitHub's API to ask for. Later ones drop fields of pull requests that the bot reads.
_API_VERSION = "2022-11-28"
_UNSTATED_LIMIT_SECONDS = 60
_LONGEST_LIMIT_SECONDS = 3600
_REMEDIES = {
    401: "correct XLA_BISECT_GITHUB_TOKEN, or the App's id and key",
    403: "give the token or the App the permissions in docs/github.md",
    404: "check the name, and that the token or the App may see it",
}


class GitHubDownError(OutageError):
    """A failure that may pass. `wait` is the seconds that GitHub asked us to stay away, if it did."""

    def __init__(self, cause: str, wait: float = 0) -> None:
        super().__init__(f"GitHub {redact(cause)}; try again later.")
        self.wait = wait


class RefusedError(UserError):
    """GitHub understood the request and turned it down."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"GitHub answered {status} ({redact(message)}); {_REMEDIES.get(status, 'check the request')}.")
        self.status = status

    @property
    def gone(self) -> bool:
        """The thing does not exist, or the bot may not know that it does."""
        return self.status in GONE

    @property
    def denied(self) -> bool:
        """The credential is wrong or lacks a permission, which an operator can mend."""
        return self.status in (401, 403)


@contextmanager
def connected(url: str, auth: Auth.Auth | None) -> Iterator[Github]:
    """A new client. Each use gets its own, since PyGithub's cannot be shared between threads."""
    client = Github(
        base_url=url,
        auth=auth,
        api_version=_API_VERSION,
        user_agent="xla-bisect",
        timeout=TIMEOUT_SECONDS,
        per_page=100,
        lazy=True,
        retry=None,  # PyGithub would repeat a POST that may have been taken
        seconds_between_requests=None,
        seconds_between_writes=None,
    )
    with client, explained():
        yield client


def get_page(requester: Requester, url: str) -> tuple[Any, str | None]:
    """One page of a listing as plain JSON, and the address of the next."""
    headers, page = requester.requestJsonAndCheck("GET", url)
    links = requests.utils.parse_header_links(headers.get("link", ""))
    return page, next((link["url"] for link in links if link.get("rel") == "next"), None)


@contextmanager
def explained() -> Iterator[None]:
    """Turn the libraries' exceptions into `GitHubDownError` or `RefusedError`."""
    try:
        yield
    except GithubException as error:
        raise _explain(error) from None
    except requests.exceptions.SSLError:
        raise GitHubDownError("could not be verified (for a private authority, set REQUESTS_CA_BUNDLE)") from None
    except requests.RequestException as error:
        # Only the type is named: the text holds the address, and a log's signed address is a credential.
        raise GitHubDownError(f"could not be reached ({type(error).__name__})") from None


@contextmanager
def unless_refused(*statuses: int) -> Iterator[None]:
    """Leave the block if GitHub refuses a call, with one of `statuses` if any are given. A bad credential raises."""
    try:
        with explained():
            yield
    except RefusedError as error:
        if error.status == 401 or (statuses and error.status not in statuses):
            raise


def _explain(error: GithubException) -> UserError:
    message = str(error.data.get("message", "") if isinstance(error.data, dict) else "")[:200]
    if error.status in (403, 429) and (wait := _limit_seconds(error, message)) is not None:
        return GitHubDownError("is limiting the rate of requests", min(max(wait, 1), _LONGEST_LIMIT_SECONDS))
    if error.status >= 500 or error.status == 408:
        return GitHubDownError(f"answered {error.status}")
    return RefusedError(error.status, message)


def _limit_seconds(error: GithubException, message: str) -> float | None:
    """How long a rate limit lasts, or None if the refusal is no rate limit."""
    headers = error.headers or {}
    if headers.get("retry-after", "").isdecimal():
        return int(headers["retry-after"])
    if headers.get("x-ratelimit-remaining") == "0" and headers.get("x-ratelimit-reset", "").isdecimal():
        return int(headers["x-ratelimit-reset"]) - time.time()
    return _UNSTATED_LIMIT_SECONDS if error.status == 429 or "rate limit" in message.lower() else None
