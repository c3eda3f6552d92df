"""A bisection as a GitHub comment."""

from bot.record.bisection import Bisection
from bot.record.history import CONSUMER
from bot.report.answer import proof
from bot.report.links import Links
from bot.report.page import Page, paragraphs
from bot.report.report import report_parts, totals
from bot.report.reproduce import reproduce_command
from bot.report.style import Markdown

# GitHub takes 65,536 characters. The rest is room for the lines that the publisher adds.
LONGEST_COMMENT = 65_000
_CUT = "The rest does not fit in a comment; `xla-bisect show` prints all of it."


def render_comment(bisection: Bisection, links: Links | None = None) -> str:
    """The report in Markdown. Parts that would not fit in a comment are left out."""
    page = Page(bisection, Markdown(), links)
    parts, footer = [*report_parts(page), _upstream_report(bisection)], f"<sub>{totals(page)}</sub>"
    kept, room = [], LONGEST_COMMENT - len(footer) - len(_CUT) - 4
    for part in filter(None, parts):
        # Whole parts are dropped, since cutting one could leave a code fence open.
        fits = len(part.encode()) + 2 <= room
        room -= (len(part.encode()) + 2) * fits
        kept.append(part if fits else _CUT)
    return paragraphs([*dict.fromkeys(kept), footer])


def _upstream_report(bisection: Bisection) -> str | None:
    verdict, request = bisection.verdict, bisection.request
    if not (verdict and verdict.commit and verdict.bad_side and verdict.bad_side.trial):
        return None
    if verdict.repository == CONSUMER or verdict.kind == "fix":
        return None
    page, failure = Page(bisection, Markdown()), verdict.failure
    style, what = page.style, "slows down" if verdict.slowdown else "breaks"
    command = reproduce_command(bisection, verdict)
    text = paragraphs(
        [
            f"{page.commit(verdict.commit)} {what} {style.code(request.repo) if request.repo else 'our build'}.",
            style.block(failure.excerpt or failure.error, limit=2500) if failure else None,
            proof(page, verdict),
            command and f"To reproduce:\n\n{style.block(command, 'sh')}",
        ]
    )
    return style.fold("A report to paste upstream", style.block(text, "markdown", 12_000))
