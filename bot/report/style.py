"""The two ways to set a report. Everything that others wrote goes through `code`, `prose`, `cell` or `block`."""

import sys
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from rich.cells import chop_cells

from bot.report import escape
from workers.config.text import shorten

# A table's last column is cut to fit. Where that would leave it less than this, it goes below its row instead.
_NARROWEST_LAST_COLUMN = 50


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
    """For GitHub's comments."""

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


@dataclass
class Plain:
    """Text for a terminal of `width` columns."""

    width: int = sys.maxsize

    def title(self, text: str) -> str:
        return text

    strong = title

    def code(self, text: str) -> str:
        return shorten(self.prose(text), 300)

    def cell(self, text: str) -> str:
        return shorten(self.prose(text), 90)

    def prose(self, text: str) -> str:
        return " ".join(escape.printable(text).split())

    def link(self, text: str, url: str | None) -> str:
        return text

    def block(self, text: str, language: str = "text", limit: int = 4000) -> str:
        text = escape.printable(text).strip("\n")
        # Indenting would change a command of several lines, or a patch.
        return textwrap.indent(shorten(text, limit), "    ") if language == "text" else text

    def table(self, header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
        """While the table is too wide, its widest column moves to a line of its own under each row."""
        widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
        needed = [*widths[:-1], min(widths[-1], _NARROWEST_LAST_COLUMN)]
        beside = list(range(len(header)))
        while len(beside) > 1 and sum(len("  ") + needed[column] for column in beside) > self.width:
            beside.remove(max(beside, key=lambda column: widths[column]))
        lines = []
        for row in (header, *rows):
            lines.append("".join(f"  {row[column]:{widths[column]}}" for column in beside).rstrip())
            below = (column for column, text in enumerate(row) if text and column not in beside and row is not header)
            lines += [f"    {header[column]}: {row[column]}" for column in below]
        return "\n".join(map(self.fit, lines))

    def fit(self, line: str) -> str:
        """Cut a line to the width. Some characters take two columns."""
        return line and shorten(line, len(chop_cells(line, self.width)[0]))

    def fold(self, summary: str, body: str) -> str:
        return f"{summary}:\n{body}"
