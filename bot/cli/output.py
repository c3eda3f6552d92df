"""Results go to standard output; progress and errors to standard error."""

import json
import sys
from typing import Annotated

import typer

from bot.report.escape import printable

JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def print_json(result: dict[str, object]) -> None:
    print(json.dumps(result, indent=2))


def print_text(text: str) -> None:
    print(printable(text))


def tell(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def complain(message: str) -> None:
    tell(f"error: {' '.join(message.split())}")
