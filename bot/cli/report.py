"""`xla-bisect report`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from bot.cli.options import Id, State, variables_for
from bot.cli.queue import records
from bot.report.escape import printable
from bot.report.issue import issue_files, what_is_the_users
from workers.config.errors import UserError

_NAMES = ("report.md", "module.mlir", "repro.py", "inputs.npz")


def command(
    id: Id, to: Annotated[Path, Option(metavar="DIR", help="The folder to write to.")], state: State = None
) -> None:
    """Write an issue to file with the project that is to blame, with a reproducer if XLA is. Posts nothing."""
    with records(variables_for(state), id) as store:
        bisection = store.load(id)
    if (verdict := bisection.verdict) is None:
        raise UserError(f"The bisection {bisection.id} has not finished; wait for it, or resume it.")
    files = issue_files(bisection, verdict)
    for path in (to / name for name in _NAMES):
        if path.exists() and path.read_bytes() != files.get(path.name):
            raise UserError(f"{path} exists already and would be replaced or mistaken for ours; give another --to.")
    to.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (to / name).write_bytes(content)
    print(f"Wrote {', '.join(files)} to {to}.\n{printable(what_is_the_users(verdict, bisection))}")
