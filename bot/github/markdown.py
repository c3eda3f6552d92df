"""Tell what a comment's author says from what they quote or show as code."""

import re
from collections.abc import Iterator

_FENCE = re.compile(r"(?:(?:[-*+]|\d{1,9}[.)]) +)?(`{3,}+(?!.*`)|~{3,}+)")
_HTML_BLOCK = re.compile(r"<(?:!--|(pre|code|blockquote)(?![a-z-]))", re.IGNORECASE | re.ASCII)
_CODE_INDENT = 4


def spoken_lines(body: str) -> Iterator[str]:
    """Stripped lines outside quotes, code blocks and HTML comments."""
    lines = iter(re.split(r"\r\n?|\n", body))
    in_paragraph = False
    for raw in lines:
        line = raw.strip()
        indented = raw[:_CODE_INDENT].expandtabs(_CODE_INDENT).startswith(" " * _CODE_INDENT)
        continues, in_paragraph = in_paragraph, False
        if not line or (indented and not continues):
            continue
        if fence := _FENCE.match(line):
            _skip_fenced(lines, fence[1])
        elif block := _HTML_BLOCK.match(line):
            _skip_html(line, lines, f"</{block[1].lower()}>" if block[1] else "-->")
        else:
            in_paragraph = True
            if not line.startswith(">"):
                yield line


def _skip_fenced(lines: Iterator[str], fence: str) -> None:
    for line in map(str.strip, lines):
        if line.startswith(fence) and not line.strip(fence[0]):
            return


def _skip_html(line: str, lines: Iterator[str], closing: str) -> None:
    while closing not in line.lower():
        line = next(lines, closing)
