"""Text for people to read."""

from collections.abc import Mapping

import tomli_w
from pydantic_core import to_jsonable_python


def shorten(text: str, limit: int) -> str:
    """At most `limit` characters, with an ellipsis if cut. The cut is at a word, unless that would lose over half."""
    if len(text) <= limit:
        return text
    space = text.rfind(" ", limit // 2, limit)
    return text[: limit - 1 if space < 0 else space].rstrip(" ,;:") + "…"


def to_toml(table: Mapping[str, object]) -> str:
    """The table as TOML. Paths become text."""
    return tomli_w.dumps(to_jsonable_python(table))
