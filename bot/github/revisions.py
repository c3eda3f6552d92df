"""XLA's commits as people write them in a comment. Only text that git can take for nothing but a name comes out."""

import re

_FLAGS = re.IGNORECASE | re.ASCII
_SITE = r"https?://[^/]+/[^/]+/[^/]+/"
_ADDRESS = re.compile(rf"{_SITE}(?:commit|compare|tree|releases/tag|pull/\d+/commits)/([^?#]+?)/?(?:[?#].*)?", _FLAGS)
_PULL = re.compile(rf"(?:(?:[\w.-]+(?:/[\w.-]+)?)?#|{_SITE}pull/)(\d{{1,9}})(?:/files|/commits)?/?(?:#.*)?", _FLAGS)
_REPOSITORY = re.compile(r"^[\w.-]+(?:/[\w.-]+)?@", _FLAGS)
_HEX = re.compile("[0-9a-f]+", _FLAGS)
_NAME = re.compile(r"[a-z0-9](?:[\w+-]|[./](?=\w)){0,99}(?:\^|~\d{1,4})?", _FLAGS)
_VERSION = re.compile(r"(?:^|-)v?\d+\.\d|^HEAD", _FLAGS)
_RANGE_DOTS = re.compile(r"\.{2,3}")


def revision(word: str) -> str | None:
    """A hash, a tag, a branch, HEAD, or `#N` for the commit that landed a pull request. None for anything else."""
    if pull := _PULL.fullmatch(word):
        return f"#{int(pull[1])}"
    name = _REPOSITORY.sub("", address[1] if (address := _ADDRESS.fullmatch(word)) else word)
    if _HEX.fullmatch(name):
        return name.lower() if 7 <= len(name) <= 40 else None
    return re.sub(r"^head(?=$|[~^])", "HEAD", name, flags=_FLAGS) if _NAME.fullmatch(name) else None


def sides_of(word: str) -> list[str]:
    """The two sides of a range or of a comparison's address. Any other word is alone."""
    address = _ADDRESS.fullmatch(word) if "/compare/" in word.lower() else None
    return _RANGE_DOTS.split(address[1] if address else word)


def is_plain_name(word: str) -> bool:
    """Whether a revision could as well be a word of a job's name."""
    return bool(_NAME.fullmatch(word) and not _HEX.fullmatch(word))


def looks_like_version(word: str) -> bool:
    return bool(_VERSION.search(word))
