"""The `xla-bisect` command. Each command lives in the module of its name."""

import importlib
import importlib.metadata
import sys

import typer

from bot.cli.output import complain
from config.errors import UserError
from config.variables import forget_callers_repository

COMMANDS = (
    "run", "verify", "suspects", "diagnose", "pin",
    "submit", "list", "show", "logs", "cancel", "retry",
    "serve", "worker", "init", "doctor",
)  # fmt: skip
BAD_INPUT = 2


def _about() -> None:
    """Find the XLA commit that broke a build or a test, with proof, in few builds."""


def _app(arguments: list[str]) -> typer.Typer:
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None, callback=_about)
    # Loading only the command in use spares `diagnose` the imports of the service.
    for name in arguments[:1] if arguments[0] in COMMANDS else COMMANDS:
        app.command(name)(importlib.import_module(f"bot.cli.{name}").command)
    return app


def main() -> None:
    arguments = sys.argv[1:] or ["--help"]
    if arguments == ["--version"]:
        print(importlib.metadata.version("xla-bisect"))
        return
    forget_callers_repository()
    try:
        status = _app(arguments)(arguments, prog_name="xla-bisect", standalone_mode=False)
    except UserError as error:
        complain(str(error))
        status = BAD_INPUT
    except OSError as error:
        complain(f"{error}; check the path, its permissions and the free disk space.")
        status = BAD_INPUT
    except typer.TyperException as error:
        helped = f"xla-bisect {arguments[0]}" if arguments[0] in COMMANDS else "xla-bisect"
        complain(f"{error.format_message().rstrip('.')}; see `{helped} --help`.")
        status = BAD_INPUT
    sys.exit(status)
