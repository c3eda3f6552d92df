"""`xla-bisect show`."""

import sys
from typing import Annotated

from typer import Option

from bot.cli.options import Id, State, variables_for
from bot.cli.output import JsonOption
from bot.cli.queue import records
from bot.cli.verdict_output import print_bisection
from bot.record.bisection import Bisection
from bot.report.escape import printable
from workers.config.errors import UserError


def command(
    id: Id,
    patch: Annotated[bool, Option("--patch", help="Print only the patch that --workaround found.")] = False,
    state: State = None,
    json: JsonOption = False,
) -> None:
    """Show a bisection's progress or verdict."""
    with records(variables_for(state), id) as store:
        bisection = store.load(id)
    if patch:
        _print_patch(bisection)
    else:
        print_bisection(bisection, as_json=json, state=state)


def _print_patch(bisection: Bisection) -> None:
    keys = [tried.patch for tried in (bisection.verdict.workarounds if bisection.verdict else ()) if tried.patch]
    if not keys:
        raise UserError(f"The bisection {bisection.id} has no patch that passed; ask for one with --workaround.")
    content = bisection.history.patches[keys[0]].content
    sys.stdout.buffer.write(printable(content.decode(errors="replace")).encode() if sys.stdout.isatty() else content)
