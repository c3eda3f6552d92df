"""A verdict as HTML, made from the comment's own Markdown so that the two never say different things."""

from dataclasses import dataclass

from markdown_it import MarkdownIt
from markupsafe import Markup

from bot.record.bisection import Bisection
from bot.report.answer import answer
from bot.report.builds import Build
from bot.report.follow_ups import follow_ups
from bot.report.links import Links
from bot.report.page import Page, paragraphs
from bot.report.reproduce import reproduce_script
from bot.report.style import Markdown
from bot.report.triage import triage_report

_PARSER = MarkdownIt("commonmark", {"html": False}).enable("table").disable(["image", "autolink"])


@dataclass(frozen=True)
class Findings:
    answer: Markup
    follow_ups: Markup


class _Unfolded(Markdown):
    """Markdown without folds. A fold is HTML, which the parser here would show as text."""

    def fold(self, summary: str, body: str) -> str:
        return f"{summary}:\n\n{body}"


def findings(bisection: Bisection, links: Links) -> Findings | None:
    """The answer and what follows it as HTML, or None while there is no answer."""
    if (verdict := bisection.answer) is None:
        return None
    page, command = Page(bisection, _Unfolded(), links), reproduce_script(bisection, verdict)
    reproduction = command and f"**To reproduce**\n\n{page.style.block(command, 'sh', 8000)}"
    return Findings(_html(answer(page, verdict)), _html(paragraphs([follow_ups(page, verdict), reproduction])))


def triage_findings(bisection: Bisection, links: Links) -> Markup | None:
    """What the releases and the switches have shown, as HTML."""
    if (triage := bisection.triage) is None:
        return None
    return _html(triage_report(Page(bisection, _Unfolded(), links), triage, with_suspects=not bisection.builds))


def ladder(builds: list[Build]) -> dict[str, list[Build]]:
    """The trials under the rung that they belong to, cheapest first."""
    rungs: dict[str, list[Build]] = {"Releases": [], "Switches": [], "Builds": []}
    for build in builds:
        subject = build.first.subject
        rungs["Switches" if subject.is_switched else "Releases" if subject.prebuilt else "Builds"].append(build)
    return {name: own for name, own in rungs.items() if own}


def _html(markdown: str) -> Markup:
    return Markup(_PARSER.render(markdown))
