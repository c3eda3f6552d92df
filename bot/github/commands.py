"""Read `/bisect` commands as people type them. Only names come out, and never anything to run."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any, Literal

from bot.github import replies
from bot.github.markdown import spoken_lines
from bot.github.revisions import is_plain_name, looks_like_version, revision, sides_of
from bot.record.request import Question
from workers.config.settings import DEFAULT_ENVIRONMENT, Repo

LONGEST_COMMAND = 1000

_FLAGS = re.IGNORECASE | re.ASCII
_COMMAND = re.compile(r"/bisect(?![\w/-]|\.\w)", _FLAGS)
_IN_BACKTICKS = re.compile(r"(`{1,3})([^`]++)\1[.!]?")
_LINK = re.compile(r"\[[^\[\]]*+\]\((https?://[^\s()\[]++)\)", _FLAGS)
_QUOTED_JOB = re.compile(r"""(?:\bjob ?[=:] ?|(?<!\S)(?=["“][^"”]* ))["“'`]([^"”'`]++)["”'`]""", _FLAGS)
# Thanks with the rest of their sentence, and emoji by name.
_THANKS = re.compile(
    r"(?<!\S)\(?(?:many thanks|thanks|thank you|thx|tia|ty|cheers)\b"
    r"(?:[a-z ,.!@)'-]*+$|[,.!]*+(?= ))|:[a-z_+1-]+:(?!\S)",
    _FLAGS,
)
_END = re.compile(r"(?<!\S)(?:--)?(good|bad)(?: is|:)? (?=[^ =])", _FLAGS)
_JOB_WORD = re.compile(r"[\w/][\w./+()\[\]-]*|https?://\S+|-", _FLAGS)
_FILLERS = frozenset((
    "", "please", "pls", "plz", "kindly", "this", "it", "the", "job", "pr", "for", "from", "to", "between", "and", "->",
))  # fmt: skip
_WORDS: dict[str, tuple[str, object]] = {
    **{action: ("action", action) for action in ("status", "cancel", "resume", "retry", "help")},
    "stop": ("action", "cancel"),
    "abort": ("action", "cancel"),
    "continue": ("action", "resume"),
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

    action: Literal["start", "status", "cancel", "resume", "retry", "help"] = "start"
    job: str | None = None
    """The address or the name of the CI job whose failure is meant."""

    @property
    def question(self) -> dict[str, Any]:
        """The fields that a `Request` takes over."""
        return self.model_dump(exclude={"action", "job"})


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
    commits: list[str | None] = []
    loose: list[str] = []
    for word in _words(_QUOTED_JOB.sub(" ", text)):
        if setting := _setting(word, repo):
            if fields.setdefault(*setting) != setting[1]:
                raise MistakeError(replies.contradiction(word))
        elif len(sides := sides_of(word)) > 1:
            # `GOOD ..BAD` is one range.
            if not sides[0] and len(commits) == 1 + (fields.get("mode") == "verify"):
                sides = sides[1:]
            commits += [_revision(side, word) if side else None for side in sides[:-1]]
            commits.append(_revision(sides[-1], word))
        elif not is_plain_name(word) and (named := revision(word)):
            commits.append(named)
        elif _JOB_WORD.fullmatch(word):
            loose.append(word)
        else:
            raise MistakeError(replies.not_understood(word))
    if fields.get("mode") == "verify" and loose and len(commits) % 2 == 0:
        word = loose.pop(0)
        commits.insert(0, _revision(f"#{word}" if word.isdecimal() else word, word))
    if loose and "job" not in fields and all(looks_like_version(word) and is_plain_name(word) for word in loose):
        commits, loose = _in_typed_order(text, commits, [_revision(word, word) for word in loose]), []
    if job := " ".join([*_QUOTED_JOB.findall(text), *filter(None, [str(fields.pop("job", ""))]), *loose]):
        fields["job"] = job
    return _assemble(fields, commits)


def _in_typed_order(text: str, commits: list[str | None], versions: list[str]) -> list[str | None]:
    return sorted([*commits, *versions], key=lambda name: text.lower().find((name or "..").lower().lstrip("#")))


def _words(text: str) -> list[str]:
    text = _LINK.sub(r"\1", text).replace("`", "").replace("…", "...")
    # Emoji and arrows say nothing here.
    text = " ".join("".join(" " if unicodedata.category(c) in ("So", "Mn") or c == "→" else c for c in text).split())
    text = re.sub(r" ?= ?", "=", _END.sub(r"\1=", _THANKS.sub("", text)))
    # Dots with a space before them alone begin an open range, as in `fix ..HEAD`.
    text = re.sub(r" ?(\.{2,3}) ", r"\1", text)
    words = (word.strip("<>()\"'*,:;!?") if word != "->" else word for word in re.split("[ ,]", text))
    words = (word if word.endswith("..") else word.removesuffix(".") for word in words)
    return [word for word in words if word.lower() not in _FILLERS]


def _setting(word: str, repo: Repo) -> tuple[str, object] | None:
    """The field and value that a word such as `fix` or `env=NAME` sets. None for any other word."""
    name, equals, value = word.lstrip("-").partition("=")
    name = name.lower()
    if not equals:
        return _WORDS.get(name)
    if name in ("good", "bad"):
        return name, _revision(value.strip("\"'"), word)
    if name == "job":
        return name, value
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


def _revision(text: str, word: str) -> str:
    if (name := revision(text)) is None:
        raise MistakeError(replies.not_understood(word))
    return name


def _assemble(fields: dict[str, object], commits: list[str | None]) -> Command:
    """Give each commit its role, by the mode and by how many were typed. None is the open end of a range."""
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
    if names is None or fields.keys() & set(names) or (mode == "verify" and commits[0] is None):
        raise MistakeError(replies.wrong_commits(mode))
    return Command.model_validate(fields | dict(zip(names, commits, strict=True)))
