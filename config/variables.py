"""Secrets and addresses, which come from environment variables and never from the config file."""

import os
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from config.errors import UserError

PREFIX = "XLA_BISECT_"
PUBLIC_API = "https://api.github.com"

# Whatever can write to GitHub or open the status pages. Build workers start without these.
CONTROL_SECRETS = (
    "XLA_BISECT_WEBHOOK_SECRET",
    "XLA_BISECT_GITHUB_TOKEN",
    "XLA_BISECT_GITHUB_APP_KEY",
    "XLA_BISECT_GITHUB_APP_KEY_FILE",
    "XLA_BISECT_PAGE_TOKEN",
    "GITHUB_TOKEN",
    "GH_TOKEN",
)
SECRETS = (*CONTROL_SECRETS, "XLA_BISECT_FETCH_TOKEN", "XLA_BISECT_REDIS_URL")
# Git sets these for its hooks and aliases. They would point our commands, and a build's, at the caller's repository.
_CALLERS_REPOSITORY = (
    "GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_IMPLICIT_WORK_TREE", "GIT_PREFIX", "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH", "GIT_NAMESPACE",
    "GIT_GRAFT_FILE", "GIT_SHALLOW_FILE",
)  # fmt: skip

_GITHUB_TOKEN = r"\b(?:gh[pousr]_[A-Za-z0-9_.-]{20,}|github_pat_[A-Za-z0-9_]{20,})"
_URL_PASSWORD = r"(?<=://)[^\s/@:]{0,100}:[^\s/@]{1,500}(?=@)"
# Hiding a shorter value would garble ordinary words.
_SHORTEST_SECRET = 8


@dataclass(frozen=True)
class Variables:
    state: Path
    github_url: str = PUBLIC_API
    app_id: str | None = None
    webhook_secret: str | None = field(default=None, repr=False)
    github_token: str | None = field(default=None, repr=False)
    app_key: str | None = field(default=None, repr=False)
    fetch_token: str | None = field(default=None, repr=False)
    page_token: str | None = field(default=None, repr=False)
    redis_url: str | None = field(default=None, repr=False)

    @property
    def github_web_url(self) -> str:
        """Where people browse the GitHub whose API is at `github_url`."""
        parts = urlsplit(self.github_url)
        return f"{parts.scheme}://{parts.netloc.removeprefix('api.')}"


def read_variables(environ: Mapping[str, str] = os.environ) -> Variables:
    def value(name: str) -> str | None:
        return environ.get(PREFIX + name) or None

    default_state = Path(environ.get("XDG_STATE_HOME") or "~/.local/state", "xla-bisect")
    key_file = value("GITHUB_APP_KEY_FILE")
    return Variables(
        state=Path(value("STATE") or default_state).expanduser().resolve(),
        github_url=(value("GITHUB_URL") or PUBLIC_API).rstrip("/"),
        app_id=value("GITHUB_APP_ID"),
        webhook_secret=value("WEBHOOK_SECRET"),
        github_token=value("GITHUB_TOKEN"),
        app_key=value("GITHUB_APP_KEY") or (_read_key(key_file) if key_file else None),
        fetch_token=value("FETCH_TOKEN"),
        page_token=value("PAGE_TOKEN"),
        redis_url=value("REDIS_URL"),
    )


def _read_key(path: str) -> str:
    try:
        return Path(path).read_text()
    except OSError as error:
        raise UserError(
            f"Cannot read the App key {path} ({error.strerror}); correct XLA_BISECT_GITHUB_APP_KEY_FILE."
        ) from None


def without(names: tuple[str, ...]) -> dict[str, str]:
    """This process's environment, less `names`."""
    return {name: value for name, value in os.environ.items() if name not in names}


def forget_control_secrets() -> None:
    """Starts this program anew if it has any, since /proc shows the environment that a process began with."""
    if any(name in os.environ for name in CONTROL_SECRETS):
        os.execve(sys.executable, sys.orig_argv, without(CONTROL_SECRETS))


def forget_callers_repository() -> None:
    for name in _CALLERS_REPOSITORY:
        os.environ.pop(name, None)


def redact(text: str) -> str:
    """Hide this process's secrets, GitHub tokens and passwords in URLs."""
    for name in SECRETS:
        secret = os.environ.get(name, "")
        if len(secret) >= _SHORTEST_SECRET and not name.endswith(("_URL", "_FILE")):
            text = text.replace(secret, "***")
    return re.sub(f"{_GITHUB_TOKEN}|{_URL_PASSWORD}", "***", text)
