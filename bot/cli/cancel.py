"""`xla-bisect cancel`."""

from bot.cli.options import Id, State, variables_for
from bot.cli.output import JsonOption, print_json, print_text
from bot.cli.queue import queue_connection
from bot.queue.requests import RequestQueue
from bot.report.data import render_json


def command(id: Id, state: State = None, json: JsonOption = False) -> None:
    """Stop a bisection and its running trials."""
    with queue_connection(variables_for(state)) as redis:
        bisection = RequestQueue(redis).cancel(id, "It was cancelled from the command line; `retry` starts it again.")
    if json:
        print_json(render_json(bisection))
    else:
        print_text(f"Cancelled {id}." if bisection.cancelled else f"{id} had already finished, and is left as it was.")
