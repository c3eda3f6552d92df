"""`xla-bisect suspects`"""

from pathlib import Path
from typing import Annotated

import typer

from bot.cli.output import JsonOption, print_json, print_text, tell
from bot.record.history import Ranking
from bot.suspects import rank, rank_fixes
from config.variables import read_variables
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
) -> None:
    """Rank a range's commits by what a log names, without building anything."""
    diagnosis = read_target(log)
    repository = open_source(absolute(upstream), read_variables().state, [good, bad])
    good, bad = resolve_range(repository, good, bad, find_fix=find_fix)
    ranking = rank_fixes(repository, bad, good, diagnosis) if find_fix else rank(repository, good, bad, diagnosis)
    if diagnosis.infrastructure:
        tell(f"The log shows a fault of the infrastructure, not of a commit: {diagnosis.key.error}")
    if as_json:
        suspects = [suspect.model_dump(mode="json") for suspect in ranking.suspects]
        print_json({"suspects": suspects, "commits": len(ranking.prior), "error": diagnosis.key.error})
    else:
        print_text(f"Error: {diagnosis.key.error}\n\n{_as_text(ranking, repository)}")


def _as_text(ranking: Ranking, repository: Repository) -> str:
    if not ranking.suspects:
        return f"The log points to no commit among these {len(ranking.prior)}; `xla-bisect run` can still find it."
    lines = [f"Suspects among {len(ranking.prior)} commits, unproven:"]
    for suspect in ranking.suspects:
        lines.append(f"{suspect.probability:6.1%}  {suspect.commit[:10]}  {repository.describe(suspect.commit).title}")
        lines += [f"{'':8}- {reason}" for reason in suspect.reasons]
    return "\n".join([*lines, "", "`xla-bisect verify REV` proves or clears one in two builds."])
