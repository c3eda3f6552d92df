"""The bot's identity on GitHub: a token, or an App and the installation tokens that it mints."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any

import jwt
import requests
from github import Auth, Github
from github.NamedUser import NamedUser
from github.Organization import Organization
from github.Repository import Repository
from github.Requester import Requester

from bot.github.client import TIMEOUT_SECONDS, GitHubDownError, RefusedError, connected, explained, unless_refused
from workers.config.errors import UserError
from workers.config.variables import Variables

# A token is renewed when it has less than this to live, so that it outlasts a first fetch of XLA.
_SPARE_SECONDS = 20 * 60
_PERSONAL_TOKENS = ("ghp_", "gho_", "ghu_", "github_pat_")


@dataclass(frozen=True)
class _Token:
    text: str = field(repr=False)
    expires: float


class Account:
    """Makes authenticated clients, and remembers tokens and rate limits. Safe to share between threads."""

    def __init__(self, variables: Variables) -> None:
        self._variables = variables
        self._tokens: dict[tuple[str, bool], _Token] = {}
        self._limited_until = 0.0
        self.is_app = bool(variables.app_id and variables.app_key)
        self.can_write = self.is_app or bool(variables.github_token)
        self.is_fine_grained = not self.is_app and (variables.github_token or "").startswith("github_pat_")

    @contextmanager
    def repository(self, name: str) -> Iterator[Repository]:
        """A client for one repository. Its failures are raised as `GitHubDownError` or `RefusedError`."""
        token = self._installation_token(name, only_contents=False) if self.is_app else self._variables.github_token
        try:
            with self._client(Auth.Token(token) if token else None) as client:
                yield client.get_repo(name)
        except RefusedError as error:
            if error.status == 401 and self.is_app:
                self._tokens.clear()
                raise GitHubDownError("no longer takes the App's token, which will be renewed") from None
            raise

    @contextmanager
    def app(self) -> Iterator[Github]:
        """A client for the endpoints that take the App's own signature."""
        try:
            with self._client(self._signer) as client:
                yield client
        except jwt.PyJWTError:
            raise UserError("The App's key is not a private key in PEM form; give the file that GitHub made.") from None

    def installation(self, repo: str) -> dict[str, Any]:
        """GitHub's description of the App's installation on `repo`: its id, permissions and events."""
        with self.app() as client:
            return dict(client.requester.requestJsonAndCheck("GET", f"/repos/{repo}/installation")[1])

    def has_moved(self, repo: str) -> bool:
        """As an App, whether GitHub redirects the repository's name. PyGithub would follow that without a word."""
        url = f"{self._variables.github_url}/repos/{repo}/installation"
        headers = {"Authorization": f"Bearer {self._signer.token}"}
        with explained():
            reply = requests.get(
                url, headers=headers, auth=Requester.noopAuth, allow_redirects=False, timeout=TIMEOUT_SECONDS
            )
        return reply.is_redirect

    def fetch_token(self, repo: str) -> str | None:
        """A token that can only read this repository's contents. None unless the bot is an App."""
        return self._installation_token(repo, only_contents=True) if self.is_app else None

    def forget_fetch_token(self, repo: str) -> None:
        """Drop the cached fetch token, after git was refused with it. The API never sees that refusal."""
        self._tokens.pop((repo, True), None)

    @cached_property
    def login(self) -> str | None:
        """The bot's own user name. None for the token of a workflow or an installation, which may not ask for it."""
        if self.is_app:
            with self.app() as client:
                return f"{client.requester.requestJsonAndCheck('GET', '/app')[1]['slug']}[bot]"
        token = self._variables.github_token or ""
        tolerance = nullcontext() if token.startswith(_PERSONAL_TOKENS) else unless_refused()
        with self._client(Auth.Token(token)) as client, tolerance:
            return client.get_user().login
        return None

    def wrote(self, author: NamedUser | Organization | None) -> bool:
        """Whether `author` is the bot itself. Where its name is unknown, any bot counts."""
        if author is None:
            return False
        return author.login.lower() == self.login.lower() if self.login else author.type == "Bot"

    @cached_property
    def _signer(self) -> Auth.AppAuth:
        """Holds the App's key in parsed form. PyGithub would parse it for every call, which takes 50 ms."""
        key = jwt.get_algorithm_by_name("RS256").prepare_key(self._variables.app_key)
        return Auth.AppAuth(self._variables.app_id or "", sign_func=lambda claims: jwt.encode(claims, key, "RS256"))

    @contextmanager
    def _client(self, auth: Auth.Auth | None) -> Iterator[Github]:
        # GitHub bans clients that keep calling through a rate limit.
        if (wait := self._limited_until - time.time()) > 0:
            raise GitHubDownError("is limiting the rate of requests", wait)
        try:
            with connected(self._variables.github_url, auth) as client:
                yield client
        except GitHubDownError as error:
            self._limited_until = max(self._limited_until, time.time() + error.wait)
            raise

    def _installation_token(self, repo: str, only_contents: bool) -> str:
        token = self._tokens.get((repo, only_contents))
        if token is None or token.expires - time.time() < _SPARE_SECONDS:
            token = self._tokens[repo, only_contents] = self._mint(repo, only_contents)
        return token.text

    def _mint(self, repo: str, only_contents: bool) -> _Token:
        # PyGithub's own call cannot narrow a token to one repository.
        scope: dict[str, object] = {"repositories": [repo.partition("/")[2]]}
        if only_contents:
            scope["permissions"] = {"contents": "read"}
        path = f"/app/installations/{self.installation(repo)['id']}/access_tokens"
        with self.app() as client:
            _, reply = client.requester.requestJsonAndCheck("POST", path, input=scope)
        return _Token(reply["token"], datetime.fromisoformat(reply["expires_at"]).timestamp())
