"""The `xla-bisect` command. Each command lives in the module of its name."""

import gc
import importlib
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from bot.cli.interrupts import exit_on_ctrl_c

COMMANDS = (
    "triage", "nightly", "run", "verify", "check", "suspects", "diagnose", "pin",
    "submit", "list", "show", "report", "logs", "files", "cancel", "resume", "retry",
    "serve", "worker", "init", "doctor",
)  # fmt: skip
BAD_INPUT = 2


def _about() -> None:
    """Find the XLA commit that broke a build or a test, with proof, in few builds.

    \b
    Example, where $XLA_DIR is the checkout of the commit under trial:
      xla-bisect run --upstream ~/xla --good GOOD --bad BAD \\
        --build 'cd $XLA_DIR && bazel build //xla/ffi:ffi'
    """


def main() -> None:
    """The entry point."""
    if sys.getfilesystemencoding() == "ascii":
        # Commands, paths and logs hold other characters, and only a new interpreter can change this.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    exit_on_ctrl_c()
    # Looking for garbage among the modules, as they load and at the exit, would take a large share of a short command.
    gc.disable()
    sys.exit(_run(sys.argv[1:] or ["--help"]))


@contextmanager
def _no_blas_threads() -> Iterator[None]:
    """As NumPy loads, it starts a spinning thread for each core, which our small arrays never need.

    The variable goes again afterwards, as the user's commands inherit our environment.
    """
    name = "OPENBLAS_NUM_THREADS"
    was_set = name in os.environ
    os.environ.setdefault(name, "1")
    yield
    if not was_set:
        del os.environ[name]


def _run(arguments: list[str]) -> int:
    """Returns the exit code. The imports are here so that Ctrl-C is already handled while they load."""
    import typer

    from bot.cli.output import complain
    from workers.config.errors import UserError
    from workers.config.variables import forget_callers_repository

    if arguments == ["--version"]:
        from importlib.metadata import version

        print(version("xla-bisect"))
        return 0
    forget_callers_repository()
    app = typer.Typer(pretty_exceptions_enable=False, rich_markup_mode=None, callback=_about)
    # Loading only the command in use spares `diagnose` the imports of the service.
    named = arguments[:1] if arguments[0] in COMMANDS else []
    with _no_blas_threads():
        for name in named or COMMANDS:
            app.command(name)(importlib.import_module(f"bot.cli.{name}").command)
    gc.freeze()
    gc.enable()
    try:
        return int(app(arguments, prog_name="xla-bisect", standalone_mode=False) or 0)
    except UserError as error:
        complain(str(error))
    except OSError as error:
        complain(f"{error}; check the path, its permissions and the free disk space.")
    except typer.TyperException as error:
        complain(f"{error.format_message().rstrip('.')}; see `{' '.join(['xla-bisect', *named])} --help`.")
    return BAD_INPUT
