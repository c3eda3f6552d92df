"""A check's findings, as text and as JSON."""

from collections.abc import Callable, Iterator, Sequence

from bot.check import Finding, Forecast
from bot.report.style import Plain
from bot.report.words import count
from workers.config.grouping import grouped

_MOST_PLACES = 4


def forecast_data(forecast: Forecast) -> dict[str, object]:
    """The JSON of `check`."""
    return {
        "findings": [finding.model_dump(mode="json") for finding in forecast.findings],
        "newest_clean": forecast.newest_clean,
        "head": forecast.head,
        "old_pin": forecast.old_pin,
        "new_pin": forecast.new_pin,
        "commits": forecast.commits,
        "backward": forecast.backward,
        "notes": list(forecast.notes),
    }


def forecast_text(forecast: Forecast, style: Plain, *, offer_patch: bool = True) -> str:
    """For the terminal: certain findings, then possible ones, then deprecations, each under its XLA commit."""
    span = f"XLA {forecast.old_pin[:10]}..{forecast.new_pin[:10]}, {count(forecast.commits, 'commit')}"
    span += " backward" if forecast.backward else ""
    certain = [it for it in forecast.findings if it.certain]
    deprecated = [it for it in forecast.findings if it.kind == "deprecated"]
    possible = [it for it in forecast.findings if not it.certain and it.kind != "deprecated"]
    lines = [f"{span}: {count(len(certain), 'certain finding')}, {len(possible):,} possible."]
    for title, findings in (("Will break", certain), ("May break", possible)):
        if findings:
            lines += ["", f"{title}:", *_by_commit(forecast, findings, style)]
    if deprecated:
        lines += ["", "Deprecated, and still there:"]
        lines += [f"  {what} ({places_of(same, 1)})" for what, same in _by_fate(deprecated).items()]
    return "\n".join([*lines, "", *forecast.notes, *_advice(forecast, offer_patch)])


def _by_commit(forecast: Forecast, findings: Sequence[Finding], style: Plain) -> Iterator[str]:
    for sha, own in grouped(findings, lambda finding: finding.commit).items():
        yield style.fit(f"  {sha[:10]}  {forecast.culprits[sha].title}") if sha else "  By no commit of the range"
        for what, same in _by_fate(own).items():
            yield f"    {what}"
            for sign, declared in (("-", same[0].before), ("+", same[0].after)):
                yield from (f"      {sign} {line}" for line in (declared or "").splitlines())
            if same[0].kind != "patch":
                yield f"      in {places_of(same, _MOST_PLACES)}"


def _by_fate(findings: Sequence[Finding]) -> dict[str, list[Finding]]:
    return grouped(findings, lambda finding: f"{finding.name} {finding.detail.replace('`', '')}")


def places_of(findings: Sequence[Finding], most: int, code: Callable[[str], str] = str) -> str:
    """The files and lines of the first few, each set by `code`, and how many more there are."""
    more = f" and {len(findings) - most:,} more" if len(findings) > most else ""
    return ", ".join(code(f"{finding.file}:{finding.line}") for finding in findings[:most]) + more


def _advice(forecast: Forecast, offer_patch: bool) -> Iterator[str]:
    if not forecast.is_broken:
        yield "Nothing is certain to break. Only a build can show that nothing does."
    elif forecast.newest_clean:
        yield f"The newest pin with no certain finding is {forecast.newest_clean}."
    else:
        yield "Every pin of the range has a certain finding."
    files = count(len({edit.file for edit in forecast.edits}), "file")
    if forecast.edits and offer_patch:
        yield f"`--patch` prints the patch that adapts {files}, for `git apply`."
    elif forecast.edits:
        yield f"The patch adapts {files}."
    elif not offer_patch:
        yield "The patch is empty: no include, label or load has a known replacement."
