"""`xla-bisect nightly`: what the GitHub Action runs at the end of a scheduled job."""

from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from bot.cli.asking import run_here
from bot.cli.installed import environment_in_use
from bot.cli.options import variables_for
from bot.cli.output import tell
from bot.cli.question import RunOptions
from bot.github.once import close_issue, keep_issue
from bot.report.comment import render_comment
from bot.report.headline import headline
from workers.config.errors import UserError
from workers.git.repository import Repository

_NO_RECORD = (
    "### Nothing to compare with\n\n"
    "No green run of this job has been recorded yet. Once one has, a red run finds the package that broke it."
)


class Outcome(StrEnum):
    SUCCESS = "success"
    FAILURE = "failure"


def command(
    outcome: Annotated[Outcome, Option(help="How the job's tests ended.")],
    test: Annotated[str, Option(metavar="CMD", help="The command that runs them.")],
    record: Annotated[Path, Option(metavar="FILE", help="The environment of the last green run.")],
    project: Annotated[Path, Option(metavar="PATH", help="The project's checkout.")] = Path(),
    summary: Annotated[Path | None, Option(metavar="FILE", help="Add the report to this file.")] = None,
    repo: Annotated[str | None, Option(metavar="OWNER/NAME", help="Keep one issue here while it is red.")] = None,
    name: Annotated[str, Option(metavar="TEXT", help="The job's name. Each has an issue of its own.")] = "nightly",
    state: Annotated[Path | None, Option(metavar="DIR", help="Keep the work here.")] = None,
) -> None:
    """Record a green run's environment, or find what broke a red one and report it."""
    variables, key = variables_for(state), f"triage {name}"
    if outcome is Outcome.SUCCESS:
        _record(record, project)
        if repo:
            close_issue(variables, repo, key, "The job is green again.")
        return
    title, report = "no green run to compare with", _NO_RECORD
    if record.is_file():
        question = RunOptions(project=project, good=str(record), test=test, state=state)
        bisection = run_here(question, *question.request("culprit", builds=False))
        title, report = headline(bisection), render_comment(bisection)
    print(report)
    if summary:
        with summary.open("a") as file:
            file.write(f"{report}\n")
    if repo:
        tell(f"Reported in {keep_issue(variables, repo, key, f'{name} fails: {title}'[:250], report)}")


def _record(path: Path, project: Path) -> None:
    """As `pip freeze` would, with the interpreter and the project's commit."""
    installation, _ = environment_in_use()
    lines = [f"# Python {installation.python}"]
    with suppress(UserError):
        lines.append(f"# commit {Repository.open(project).resolve('HEAD')}")
    lines += (f"{name}=={version}" for name, version in installation.packages)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines) + "\n")
    tell(f"Recorded {len(installation.packages)} packages in {path}.")
