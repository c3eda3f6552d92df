"""`xla-bisect worker`."""

from typing import Annotated

from typer import Option

from bot.cli.options import Config, State, variables_for
from bot.cli.queue import queue_connection
from bot.service.logs import start_logging
from bot.service.stopping import stop_events
from workers.config.loading import load_settings
from workers.config.variables import forget_control_secrets


def command(
    control: Annotated[bool, Option("--control", help="Coordinate and talk to GitHub, instead of building.")] = False,
    config: Config = None,
    state: State = None,
) -> None:
    """Run trials from the queue, on any machine that reaches Redis."""
    if not control:
        forget_control_secrets()
    drain, abort = stop_events()
    variables, settings = variables_for(state), load_settings(config)
    start_logging("control" if control else "worker")
    with queue_connection(variables) as redis:
        if control:
            from bot.service.control_worker import ControlWorker

            ControlWorker(redis, settings, variables).run(drain)
        else:
            from workers.build_worker import run_build_worker

            run_build_worker(redis, settings, variables, drain, abort)
