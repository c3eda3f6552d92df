"""Read `/bisect` commands as people type them. Only hex digits and configured names come out."""

import re
from collections.abc import Iterable
from typing import Any, Literal

from bot.github import replies
from bot.github.markdown import spoken_lines
from bot.record.request import Question
from config.settings import DEFAULT_ENVIRONMENT, Repo

LONGEST_COMMAND = 1000

_FLAGS = re.IGNORECASE | re.ASCII
_COMMAND = re.compile(r"/bisect(?![\w/-]|\.\w)", _FLAGS)
_IN_BACKTICKS = re.compile(r"(`{1,3})([^`]++)\1[.!]?")
_LINK = re.compile(r"\[[^\[\]]*+\]\((https?://[^\s()\[]++)\)", _FLAGS)
_ADDRESS = re.compile(r"https?://[^/]+/[^/]+/[^/]+/(?:commit|compare|tree|pull/\d+/commits)/([^/?#]+)/?(?:[?#].*)?")
_COMMIT = re.compile(r"(?:[\w.-]+(?:/[\w.-]+)?@)?([0-9a-f]{7,40})", _FLAGS)
_RANGE_DOTS = re.compile(r"\.{2,3}")
_FILLERS = frozenset(("", "please", "pls", "thanks", "this", "from", "to", "between", "and", "->", "→"))
_WORDS: dict[str, tuple[str, object]] = {
    **{action: ("action", action) for action in ("status", "cancel", "retry", "help")},
    "verify": ("mode", "verify"),
    "fix": ("mode", "fix"),
    "find-fix": ("mode", "fix"),
    "all": ("all_breaks", True),
    "workaround": ("workaround", True),
}
_OPTIONS = {"env": "environment", "environment": "environment", "test": "test", "dependency": "dependency"}


class MistakeError(Exception):
    """A command that cannot be understood. The error's text is the reply, in Markdown."""


class Command(Question):
    """One `/bisect` line: what to do, and for `start`, the question."""

    action: Literal["start", "status", "cancel", "retry", "help"] = "start"

    @property
    def question(self) -> dict[str, Any]:
        """The fields that a `Request` takes over."""
        return self.model_dump(exclude={"action"})


def find_command(body: str) -> str | None:
    """The text after the first `/bisect` that starts a line, if any.

    Long text is cut to one character over the limit, which is enough for `parse_command` to refuse it.
    """
    for line in spoken_lines(body):
        if wrapped := _IN_BACKTICKS.fullmatch(line):
            line = wrapped[2].strip()
        if command := _COMMAND.match(line):
            return line[command.end() :].strip()[: LONGEST_COMMAND + 1]
    return None


def parse_command(text: str, repo: Repo) -> Command:
    """Read the text after `/bisect`. Raises `MistakeError` with the reply for anything unclear."""
    if len(text) > LONGEST_COMMAND:
        raise MistakeError(replies.too_long(LONGEST_COMMAND))
    fields: dict[str, object] = {}
    commits: list[str] = []
    for word in _words(text):
        if setting := _setting(word, repo):
            if fields.setdefault(*setting) != setting[1]:
                raise MistakeError(replies.contradiction(word))
        else:
            commits += _commits(word)
    return _assemble(fields, commits)


def _words(text: str) -> list[str]:
    text = " ".join(_LINK.sub(r"\1", text).replace("`", "").replace("…", "...").split())
    text = re.sub(r" ?(=|\.{2,3}) ?", r"\1", text)
    words = (word.strip("<>()\"'*,:;!?") if word != "->" else word for word in re.split("[ ,]", text))
    words = (word if word.endswith("..") else word.removesuffix(".") for word in words)
    return [word for word in words if word.lower() not in _FILLERS]


def _setting(word: str, repo: Repo) -> tuple[str, object] | None:
    """The field and value that a word such as `fix` or `env=NAME` sets. None for any other word."""
    name, equals, value = word.lstrip("-").partition("=")
    name = name.lower()
    if not equals:
        return _WORDS.get(name)
    if name not in _OPTIONS:
        return None
    field = _OPTIONS[name]
    configured: dict[str, Iterable[str]] = {
        "environment": [DEFAULT_ENVIRONMENT, *repo.environments],
        "test": repo.tests,
        "dependency": repo.dependencies,
    }
    return field, _configured_name(field, value.strip("\"'"), list(configured[field]))


def _configured_name(kind: str, typed: str, known: list[str]) -> str:
    matches = [typed] if typed in known else [name for name in known if name.lower() == typed.lower()]
    if not matches:
        raise MistakeError(replies.unknown_name(kind, typed, known))
    return matches[0]


def _commits(word: str) -> list[str]:
    commits = []
    for side in _RANGE_DOTS.split(word.lower() if "/compare/" not in word.lower() else _last_part(word.lower())):
        if not (commit := _COMMIT.fullmatch(_last_part(side))):
            raise MistakeError(replies.not_understood(word))
        commits.append(commit[1])
    return commits


def _last_part(word: str) -> str:
    address = _ADDRESS.fullmatch(word)
    return address[1] if address else word


def _assemble(fields: dict[str, object], commits: list[str]) -> Command:
    """Give each commit its role, by the mode and by how many were typed."""
    if "action" in fields and (len(fields) > 1 or commits):
        raise MistakeError(replies.takes_nothing(str(fields["action"])))
    if "dependency" in fields and fields.setdefault("mode", "fix") != "fix":
        raise MistakeError(replies.contradiction("dependency"))
    mode = str(fields.get("mode", "culprit"))
    # A range is typed oldest first, and the older end of a search for a fix is the bad one.
    roles = {
        "culprit": [(), ("good", "bad")],
        "fix": [(), ("bad",), ("bad", "good")],
        "verify": [("revision",), ("revision", "good", "bad")],
    }
    names = next((names for names in roles[mode] if len(names) == len(commits)), None)
    if names is None:
        raise MistakeError(replies.wrong_commits(mode))
    return Command.model_validate(fields | dict(zip(names, commits, strict=True)))
