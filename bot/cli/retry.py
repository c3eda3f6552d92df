"""`xla-bisect retry`."""

from bot.cli.options import Id, State, Wait, variables_for
from bot.cli.output import JsonOption
from bot.cli.queue import queue_connection
from bot.cli.waiting import report_queued
from bot.queue.requests import RequestQueue


def command(id: Id, wait: Wait = False, state: State = None, json: JsonOption = False) -> None:
    """Run a finished bisection again, trusting no earlier trial."""
    with queue_connection(variables_for(state)) as redis:
        report_queued(redis, RequestQueue(redis).retry(id), wait=wait, as_json=json)
