"""`xla-bisect run`."""

from bot.cli.asking import ask, with_question
from bot.cli.options import AllBreaks, Dependency, FindFix
from bot.cli.question import RunOptions
from bot.record.request import Mode


@with_question
def command(
    question: RunOptions, find_fix: FindFix = False, dependency: Dependency = None, all: AllBreaks = False
) -> None:
    """Bisect on this machine, with no service."""
    mode: Mode = "fix" if find_fix or dependency else "culprit"
    ask(question, *question.request(mode, dependency=dependency, all_breaks=all))
