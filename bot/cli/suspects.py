"""`xla-bisect suspects`"""

from pathlib import Path
from typing import Annotated

import typer

from bot.cli.output import JsonOption, print_result, tell, terminal_style
from bot.record.history import Ranking
from bot.report.page import worth_listing
from bot.suspects import RunClues, rank, rank_fixes
from workers.config.variables import read_variables
from workers.diagnosis import read_target
from workers.git.mirror import absolute, open_source
from workers.git.ranges import resolve_range
from workers.git.repository import Repository


def command(
    upstream: Annotated[str, typer.Option(metavar="PATH|URL", help="XLA's repository.")],
    good: Annotated[str, typer.Option(metavar="REV", help="A commit that passes.")],
    bad: Annotated[str, typer.Option(metavar="REV", help="A commit that fails.")],
    log: Annotated[Path, typer.Option(metavar="FILE", help="The failure's log, or - for standard input.")],
    find_fix: Annotated[bool, typer.Option("--find-fix", help="Rank fixes: --bad is the older commit.")] = False,
    as_json: JsonOption = False,
    hint: Annotated[
        list[str] | None,
        typer.Option(metavar="TEXT", help="What you know: a backend, a flag that matters, or a word. Repeatable."),
    ] = None,
) -> None:
    """Rank a range's commits by what a log names, without building anything.

    \b
    Example:
      xla-bisect suspects --upstream ~/xla --good GOOD --bad BAD --log ci.log
    """
    diagnosis = read_target(log)
    repository = open_source(absolute(upstream), read_variables().state, [good, bad])
    good, bad = resolve_range(repository, good, bad, find_fix=find_fix)
    clues = RunClues(hints=tuple(hint)) if hint else None
    if find_fix:
        ranking = rank_fixes(repository, bad, good, diagnosis, clues=clues)
    else:
        ranking = rank(repository, good, bad, diagnosis, clues)
    if diagnosis.infrastructure:
        tell(f"The log shows a fault of the infrastructure, not of a commit: {diagnosis.key.error}")
    suspects = [suspect.model_dump(mode="json") for suspect in ranking.suspects]
    data = {"suspects": suspects, "commits": len(ranking.prior), "error": diagnosis.key.error}
    print_result(data, f"Error: {diagnosis.key.error}\n\n{_as_text(ranking, repository)}", as_json=as_json)


def _as_text(ranking: Ranking, repository: Repository) -> str:
    if not (suspects := worth_listing(ranking.suspects)):
        return f"The log points to no commit among these {len(ranking.prior)}; `xla-bisect run` can still find it."
    lines = [f"Suspects among {len(ranking.prior)} commits, unproven:"]
    for suspect in suspects:
        title = repository.describe(suspect.commit).title
        lines.append(terminal_style().fit(f"{suspect.probability:6.1%}  {suspect.commit[:10]}  {title}"))
        lines += [f"{'':8}- {reason}" for reason in suspect.reasons]
    return "\n".join([*lines, "", "`xla-bisect verify REV` proves or clears one by building it and its parent."])
