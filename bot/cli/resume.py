"""`xla-bisect resume`."""

from bot.cli.options import Id, State, Wait, variables_for
from bot.cli.output import JsonOption
from bot.cli.queue import service_of
from bot.cli.waiting import report_queued
from bot.queue.requests import RequestQueue


def command(id: Id, wait: Wait = False, state: State = None, json: JsonOption = False) -> None:
    """Go on with a cancelled bisection, keeping its builds."""
    with service_of(variables_for(state), id) as redis:
        report_queued(redis, RequestQueue(redis).resume(id), wait=wait, as_json=json)
