"""`xla-bisect serve`."""

from typing import Annotated

from typer import Option

from bot.cli.local_config import named_or_local
from bot.cli.options import Config, State, variables_for
from bot.service.logs import start_logging
from workers.config.errors import UserError
from workers.config.loading import config_path, load_settings


def command(
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, metavar="P")] = 8080,
    workers: Annotated[int, Option(min=0, metavar="N", help="Build workers to run on this machine.")] = 0,
    control: Annotated[bool, Option(help="Run a control worker too.")] = True,
    config: Config = None,
    state: State = None,
) -> None:
    """Receive GitHub's webhooks and run the service."""
    from bot.service.server import serve

    config = named_or_local(config)
    variables, settings = variables_for(state), load_settings(config)
    if not variables.webhook_secret:
        raise UserError("There is no webhook secret; set XLA_BISECT_WEBHOOK_SECRET to the one that GitHub signs with.")
    start_logging("receiver")
    serve((host, port), settings, config_path(config), variables, workers, control)
