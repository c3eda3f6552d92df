"""The hidden last line by which the bot knows its own text."""

from urllib.parse import quote

_OPENING = "<!-- xla-bisect:"


def _marker(key: str) -> str:
    return f"{_OPENING}{quote(key, safe='')} -->"


def _last_line(body: str | None) -> str:
    return (body or "").rstrip().rpartition("\n")[2]


def marked(body: str, key: str) -> str:
    """`body` with the hidden line for `key` added."""
    return f"{body.rstrip()}\n\n{_marker(key)}"


def has_marker(body: str | None, key: str) -> bool:
    """Whether `body` ends with the hidden line for `key`. Anyone can type one, so check the author too."""
    return _last_line(body) == _marker(key)


def has_any_marker(body: str) -> bool:
    """Whether `body` ends with a hidden line of the bot's, for any key."""
    return _last_line(body).startswith(_OPENING)
