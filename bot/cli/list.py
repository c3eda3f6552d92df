"""`xla-bisect list`."""

import time
from typing import Annotated

from typer import Option

from bot.cli.options import State, variables_for
from bot.cli.output import JsonOption, print_result, terminal_style
from bot.cli.queue import records
from bot.report.style import Plain
from bot.store.base import Summary


def command(
    limit: Annotated[int, Option(min=1, metavar="N", help="How many to show.")] = 50,
    state: State = None,
    json: JsonOption = False,
) -> None:
    """List bisections, newest first."""
    with records(variables_for(state)) as store:
        summaries = store.recent(limit)
    table = terminal_style().table(["Id", "Created", "For", "State", "Builds", "Commit"], [*map(_row, summaries)])
    text = table if summaries else "There are no bisections yet; `xla-bisect submit` or a /bisect comment starts one."
    print_result({"bisections": [each.model_dump(exclude={"format"}) for each in summaries]}, text, as_json=json)


def _row(summary: Summary) -> tuple[str, ...]:
    return (
        summary.id,
        time.strftime("%Y-%m-%d %H:%M", time.localtime(summary.created)),
        f"{summary.repo or ''}{f'#{summary.thread}' if summary.thread else ''} ({summary.origin})".strip(),
        summary.verdict if summary.verdict and summary.state == "finished" else summary.state,
        str(summary.builds),
        Plain().cell(f"{summary.commit[:10]} {summary.title}") if summary.commit else "",
    )
