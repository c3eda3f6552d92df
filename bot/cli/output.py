"""Results go to standard output; progress and errors to standard error."""

import json
import shutil
import sys
from typing import Annotated

import typer

from bot.report.escape import printable
from bot.report.style import Plain

JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def terminal_style() -> Plain:
    """Fits standard output's terminal, or COLUMNS. A pipe or a file has no width."""
    return Plain(shutil.get_terminal_size(fallback=(sys.maxsize, 0)).columns)


def print_result(data: dict[str, object], text: str, *, as_json: bool) -> None:
    """Print a command's result in the form that was asked for."""
    print_json(data) if as_json else print_text(text)


def print_json(result: dict[str, object]) -> None:
    print(json.dumps(result, indent=2))


def print_text(text: str) -> None:
    """Print a result, without secrets or control characters."""
    print(printable(text))


def tell(text: str) -> None:
    """Print a line for people on standard error."""
    print(printable(text), file=sys.stderr, flush=True)


def complain(message: str) -> None:
    """Print an error as one line."""
    tell(f"error: {' '.join(message.split())}")
