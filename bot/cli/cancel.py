"""`xla-bisect cancel`."""

from bot.cli.options import Id, State, variables_for
from bot.cli.output import JsonOption, print_result
from bot.cli.queue import service_of
from bot.queue.requests import RequestQueue
from bot.report.data import render_json


def command(id: Id, state: State = None, json: JsonOption = False) -> None:
    """Stop a bisection and its running trials."""
    with service_of(variables_for(state), id) as redis:
        bisection = RequestQueue(redis).cancel(
            id, "It was cancelled from the command line; `resume` goes on from here."
        )
    text = f"Cancelled {id}." if bisection.cancelled else f"{id} had already finished, and is left as it was."
    print_result(render_json(bisection), text, as_json=json)
