"""`xla-bisect verify`."""

from typing import Annotated

from typer import Argument

from bot.cli.asking import ask, with_question
from bot.cli.question import RunOptions


@with_question
def command(
    question: RunOptions, revision: Annotated[str, Argument(metavar="REV", help="The suspected commit.")]
) -> None:
    """Build one XLA commit and its parent, to confirm or clear it."""
    ask(question, *question.request("verify", revision=revision))
