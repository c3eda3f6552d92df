"""`xla-bisect verify`."""

from typing import Annotated

from typer import Argument

from bot.cli.asking import ask, with_question
from bot.cli.question import RunOptions


@with_question
def command(
    question: RunOptions,
    revision: Annotated[str, Argument(metavar="REV", help="The suspected commit, of XLA or of the consumer.")],
) -> None:
    """Build one commit and its parent, to confirm or clear it.

    \b
    Example, where $XLA_DIR is the checkout of the commit under trial:
      xla-bisect verify REV --upstream ~/xla --log failed-job.log \\
        --build 'c++ -fsyntax-only -I $XLA_DIR ~/kernel.cc'
    """
    ask(question, *question.request("verify", revision=revision))
