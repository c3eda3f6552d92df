"""Secrets and addresses, which come from environment variables and never from the config file."""

import mmap
import os
import re
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from workers.config.errors import UnfitError, reading_file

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

# Secrets that are known by their form: a GitHub token, and the login in a URL. Each pattern starts with fixed text,
# which makes searching a large file quick. A login has no control character, so that binary data is not taken for one.
_SECRET_FORMS = (
    r"(?P<before>)g(?<![A-Za-z0-9_]g)(?:h[pousr]_[A-Za-z0-9_.-]{20,}|ithub_pat_[A-Za-z0-9_]{20,})",
    r"(?P<before>://)[^\x00-\x20/@:]{0,100}:[^\x00-\x20/@]{1,500}(?=@)",
)
# Hiding a shorter value would garble ordinary words.
_SHORTEST_SECRET = 8
# The config's `secrets`: their variables, and every value that this process has read for them, longest first.
_trial_secret_names: set[str] = set()
_trial_secret_values: list[str] = []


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
    with reading_file(f"the App key {path}", "correct XLA_BISECT_GITHUB_APP_KEY_FILE"):
        return Path(path).read_text()


def without(names: tuple[str, ...]) -> dict[str, str]:
    """This process's environment, less `names`."""
    return {name: value for name, value in os.environ.items() if name not in names}


def without_secrets() -> dict[str, str]:
    """This process's environment as a build may see it."""
    return without((*SECRETS, *_trial_secret_names))


def guard_secrets(names: Iterable[str]) -> None:
    """From now on, hide these secrets in all output, and keep them from builds that are not given them."""
    for name in names:
        with suppress(UnfitError):
            read_secret(name)


def read_secret(name: str) -> str:
    """The value of one of the config's `secrets`: the variable NAME, or else the file that NAME_FILE names."""
    _trial_secret_names.update((name, f"{name}_FILE"))
    value, file = os.environ.get(name, ""), os.environ.get(f"{name}_FILE")
    if file and not value:
        with reading_file(f"the secret {name} from {file}", f"correct {name}_FILE", UnfitError):
            value = Path(file).read_text(errors="surrogateescape").strip()
    if not value:
        raise UnfitError(f"The secret {name} is not set where the trial runs; set {name} or {name}_FILE there.")
    if len(value) < _SHORTEST_SECRET:
        raise UnfitError(f"The secret {name} is too short to be hidden in logs; use {_SHORTEST_SECRET} characters.")
    # Tools also print a part alone: a line of a key, the password of a URL, or the value of a header.
    parts = {value, *value.splitlines(), *re.findall(r"[^:/@]+(?=@)|[^\s=]+(?==*$)", value)}
    known = {*_trial_secret_values, *(part for part in parts if len(part) >= _SHORTEST_SECRET)}
    _trial_secret_values[:] = sorted(known, key=len, reverse=True)
    return value


def mask_secrets(data: bytes) -> bytes:
    """The data with all that `redact` hides overwritten. Its length stays, so that a binary file remains readable."""
    for secret in map(os.fsencode, _secret_values()):
        data = data.replace(secret, b"*" * len(secret))
    for form in _SECRET_FORMS:
        data = re.sub(form.encode(), lambda found: found["before"].ljust(len(found[0]), b"*"), data)
    return data


def mask_secrets_in(path: Path) -> None:
    """Overwrite the config's secrets in place, in a file of any size."""
    if _trial_secret_values and path.stat().st_size:
        with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as content:
            for secret in map(os.fsencode, _trial_secret_values):
                for found in re.finditer(re.escape(secret), content):
                    content[found.start() : found.end()] = b"*" * len(secret)


def forget_control_secrets() -> None:
    """Starts this program anew if it has any, since /proc shows the environment that a process began with."""
    if any(name in os.environ for name in CONTROL_SECRETS):
        os.execve(sys.executable, sys.orig_argv, without(CONTROL_SECRETS))


def forget_callers_repository() -> None:
    for name in _CALLERS_REPOSITORY:
        os.environ.pop(name, None)


def redact(text: str) -> str:
    """Hide this process's secrets, GitHub tokens and passwords in URLs."""
    for secret in _secret_values():
        text = text.replace(secret, "***")
    for form in _SECRET_FORMS:
        text = re.sub(form, r"\g<before>***", text)
    return text


def _secret_values() -> list[str]:
    """The bot's own secrets and the config's."""
    own = (os.environ.get(name, "") for name in SECRETS if not name.endswith(("_URL", "_FILE")))
    return [*(secret for secret in own if len(secret) >= _SHORTEST_SECRET), *_trial_secret_values]
