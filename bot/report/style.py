"""The two ways to set a report. Everything that others wrote goes through `code`, `prose`, `cell` or `block`."""

import textwrap
from collections.abc import Sequence
from typing import Protocol

from bot.report import escape


class Style(Protocol):
    def title(self, text: str) -> str: ...
    def strong(self, text: str) -> str: ...
    def code(self, text: str) -> str: ...
    def cell(self, text: str) -> str: ...
    def prose(self, text: str) -> str: ...
    def link(self, text: str, url: str | None) -> str: ...
    def block(self, text: str, language: str = "text", limit: int = 4000) -> str: ...
    def table(self, header: Sequence[str], rows: Sequence[Sequence[str]]) -> str: ...
    def fold(self, summary: str, body: str) -> str: ...


class Markdown:
    code, cell = staticmethod(escape.code), staticmethod(escape.cell)
    prose, block = staticmethod(escape.prose), staticmethod(escape.block)

    def title(self, text: str) -> str:
        return f"### {text}"

    def strong(self, text: str) -> str:
        return f"**{text}**"

    def link(self, text: str, url: str | None) -> str:
        return f"[{text}]({url})" if url else text

    def table(self, header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
        return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))

    def fold(self, summary: str, body: str) -> str:
        return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>"


class Plain:
    def title(self, text: str) -> str:
        return text

    strong = title

    def code(self, text: str) -> str:
        return escape.shorten(self.prose(text), 300)

    def cell(self, text: str) -> str:
        return escape.shorten(self.prose(text), 90)

    def prose(self, text: str) -> str:
        return " ".join(escape.printable(text).split())

    def link(self, text: str, url: str | None) -> str:
        return text

    def block(self, text: str, language: str = "text", limit: int = 4000) -> str:
        text = escape.printable(text).strip("\n")
        # Indenting would change a command of several lines, or a patch.
        return textwrap.indent(escape.shorten(text, limit), "    ") if language == "text" else text

    def table(self, header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
        widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
        lines = (
            "  ".join(text.ljust(width) for text, width in zip(row, widths, strict=True)) for row in (header, *rows)
        )
        return "\n".join(f"  {line}".rstrip() for line in lines)

    def fold(self, summary: str, body: str) -> str:
        return f"{summary}:\n{body}"
