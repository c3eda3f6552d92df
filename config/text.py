"""Cut text for people to read."""


def shorten(text: str, limit: int) -> str:
    """At most `limit` characters, with an ellipsis if cut. The cut is at a word, unless that would lose over half."""
    if len(text) <= limit:
        return text
    space = text.rfind(" ", limit // 2, limit)
    return text[: limit - 1 if space < 0 else space].rstrip(" ,;:") + "…"
