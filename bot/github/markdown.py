"""Tell what a comment's author says from what they quote or show as code."""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt

# Only blocks matter here. The two last rules take time that grows with the square of a paragraph's lines.
_PARSER = MarkdownIt().disable(["inline", "reference", "lheading"])
_QUOTING_TAG = re.compile(r"<(/?)(?:pre|code|blockquote)(?![a-z-])", re.IGNORECASE | re.ASCII)
_COMMENT_OR_FENCE = re.compile(r"<!--|```|~~~")


def spoken_lines(body: str) -> Iterator[str]:
    """Stripped lines outside quotes, code blocks and HTML comments."""
    lines = re.split(r"\r\n?|\n", body)
    open_tags = 0
    for block in _PARSER.parse(body):
        if block.type == "html_block":
            # To Markdown a blank line ends the HTML, but what follows is still inside the tag.
            slashes = _QUOTING_TAG.findall(block.content)
            open_tags = max(0, open_tags + slashes.count("") - slashes.count("/"))
            is_spoken = not slashes and not _COMMENT_OR_FENCE.search(block.content)
        else:
            is_spoken = block.type == "inline"
        if is_spoken and block.map and not open_tags:
            start, end = block.map
            # Markdown takes the line after a quote into it, but people put their answer there.
            yield from (line for line in map(str.strip, lines[start:end]) if not line.startswith(">"))
