"""Text for people to read."""

import json
from collections.abc import Mapping
from pathlib import Path


def shorten(text: str, limit: int) -> str:
    """At most `limit` characters, with an ellipsis if cut. The cut is at a word, unless that would lose over half."""
    if len(text) <= limit:
        return text
    space = text.rfind(" ", limit // 2, limit)
    return text[: limit - 1 if space < 0 else space].rstrip(" ,;:") + "…"


def to_toml(table: Mapping[str, object]) -> str:
    """One line for each key, with tables inline."""
    return "".join(f"{key} = {toml_value(value)}\n" for key, value in table.items())


def toml_value(value: object) -> str:
    """JSON's text, numbers and lists are TOML too, but for one control character."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{toml_value(key)} = {toml_value(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(toml_value, value))}]"
    return json.dumps(str(value) if isinstance(value, Path) else value, ensure_ascii=False).replace("\x7f", "\\u007f")
