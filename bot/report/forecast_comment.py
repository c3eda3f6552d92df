"""A check's findings in Markdown, for a pull request."""

from collections import Counter

from bot.check import Finding, Forecast
from bot.report.forecast import places_of
from bot.report.page import bullets, paragraphs, web_address
from bot.report.style import Markdown
from bot.report.words import count
from workers.config.grouping import grouped
from workers.config.settings import DEFAULT_UPSTREAM

# With these, the text stays under GitHub's limit of 65,535 bytes.
_LIST_BYTES, _PATCH_BYTES = 12_000, 25_000
_MOST_PLACES = 3
_STYLE = Markdown()


def forecast_headline(forecast: Forecast) -> str:
    """One line of plain text."""
    counts = Counter(map(_title, forecast.findings))
    if certain := counts["Will break"]:
        return f"The new XLA pin will break {count(certain, 'place')}"
    if possible := counts["May break"]:
        return f"The new XLA pin may break {count(possible, 'place')}"
    return "No break is foreseen at the new XLA pin"


def forecast_comment(forecast: Forecast, upstream: str) -> str:
    """The findings with their XLA commits, the newest pin that has no certain one, and the patch."""
    address = web_address(upstream) or DEFAULT_UPSTREAM
    groups = grouped(forecast.findings, _title)
    lists = {title: _listing(forecast, findings, address) for title, findings in groups.items()}
    span = f"XLA `{forecast.old_pin[:10]}..{forecast.new_pin[:10]}`, {count(forecast.commits, 'commit')}"
    clean = forecast.newest_clean if forecast.is_broken else None
    return paragraphs(
        [
            _STYLE.title(forecast_headline(forecast)),
            lists.pop("Will break", None),
            clean and f"The newest pin with no certain finding is `{clean}`.",
            _patch(forecast),
            *(_STYLE.fold(f"{title}: {len(groups[title]):,}", listing) for title, listing in lists.items()),
            bullets(_STYLE.prose(note, 300) for note in forecast.notes[:3]),
            f"<sub>{span}, against `{forecast.head[:10]}`. Read from git, with no build.</sub>",
        ]
    )


def _title(finding: Finding) -> str:
    return "Will break" if finding.certain else "Deprecated" if finding.kind == "deprecated" else "May break"


def _listing(forecast: Forecast, findings: list[Finding], address: str) -> str:
    alike = grouped(findings, lambda finding: (finding.name, finding.detail, finding.commit))
    items: list[str] = []
    room = _LIST_BYTES
    for (name, detail, sha), same in alike.items():
        item = f"{places_of(same, _MOST_PLACES, _STYLE.code)}: {_STYLE.code(name)} {_STYLE.prose(detail)}"
        if sha:
            item += f", by [`{sha[:10]}`]({address}/commit/{sha}) {_STYLE.code(forecast.culprits[sha].title, 80)}"
        if (room := room - len(item.encode())) < 0:
            return bullets([*items, f"and {len(alike) - len(items):,} more, which `xla-bisect check` lists"])
        items.append(item)
    return bullets(items)


def _patch(forecast: Forecast) -> str | None:
    text = forecast.patch.decode(errors="replace")
    if len(text.encode()) > _PATCH_BYTES:
        return "`xla-bisect check --patch` prints the patch that adapts the includes, labels and loads."
    block = _STYLE.block(text, "diff", _PATCH_BYTES)
    return _STYLE.fold("Suggested changes, for <code>git apply</code>; not built", block) if text else None
