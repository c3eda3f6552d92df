"""A bisection as a GitHub comment."""

from bot.record.bisection import Bisection
from bot.report.links import Links
from bot.report.page import Page, paragraphs
from bot.report.private_names import without_private_names
from bot.report.report import report_parts, totals
from bot.report.style import Markdown
from bot.report.upstream import upstream_report

# GitHub takes 65,536 characters. The rest is room for the lines that the publisher adds.
LONGEST_COMMENT = 65_000
_CUT = "The rest does not fit in a comment; `xla-bisect show` prints all of it."


def render_comment(bisection: Bisection, links: Links | None = None) -> str:
    """The report in Markdown. Parts that would not fit in a comment are left out."""
    page = Page(bisection, Markdown(), links)
    parts, footer = [*report_parts(page), upstream_report(bisection)], f"<sub>{totals(page)}</sub>"
    kept, room = [], LONGEST_COMMENT - len(footer) - len(_CUT) - 4
    for part in filter(None, parts):
        public = without_private_names(part, bisection)
        size = len(public.encode()) + len("\n\n")
        if size <= room:
            kept.append(public)
            room -= size
        else:
            # Whole parts are dropped, since cutting one could leave a code fence open.
            kept.append(_CUT)
    return paragraphs([*dict.fromkeys(kept), footer])
