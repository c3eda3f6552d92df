"""Keep other people's text (titles, names, logs) as text, in Markdown and on the terminal."""

import re

from workers.config.text import shorten
from workers.config.variables import redact

_ESCAPE_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]{0,64}[ -/]{0,8}[@-~]|\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\))")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Without secrets, escape sequences, or control characters other than tab and newline."""
    return redact(_CONTROL.sub("", _ESCAPE_SEQUENCE.sub("", text)))


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])


def code(text: str, limit: int = 300) -> str:
    """A Markdown code span, the one place where GitHub makes no mention, link or HTML of anything."""
    text = shorten(" ".join(printable(text).split()), limit) or " "
    fence = _fence(text, 1)
    return f"{fence} {text} {fence}" if "`" in text else f"{fence}{text}{fence}"


def cell(text: str, limit: int = 120) -> str:
    """A code span for a table, where a bar would end the cell."""
    return code(text.replace("|", "¦"), limit)


def block(text: str, language: str = "text", limit: int = 4000) -> str:
    """A fenced block that its content cannot close."""
    text = shorten(printable(text).strip("\n"), limit)
    fence = _fence(text, 3)
    return f"{fence}{language}\n{text}\n{fence}"


_PLAIN_WORD = re.compile(r"(?!(?i:gh-\d|www\.))[A-Za-z0-9]+(?:['.,-][A-Za-z0-9]+)*")


def prose(text: str, limit: int = 1000) -> str:
    """A sentence that may quote names or errors: any word that could mean something to GitHub becomes code."""
    pieces = re.split(r"`([^`]+)`", shorten(" ".join(printable(text).split()), limit))
    # Spaces keep one piece's backticks from joining the next one's.
    words = (word for index, piece in enumerate(pieces) for word in ([code(piece)] if index % 2 else _words(piece)))
    return re.sub(r" ([.,;:)]+)(?= |$)", r"\1", " ".join(words))


def _words(text: str) -> list[str]:
    words = []
    for word in text.split():
        core = word.lstrip("(").rstrip(".,;:)")
        words.append(word if not core or _PLAIN_WORD.fullmatch(core) else word.replace(core, code(core), 1))
    return words
