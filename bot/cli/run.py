"""`xla-bisect run`."""

from bot.cli.asking import ask, with_question
from bot.cli.options import AllBreaks, Dependency, FindFix
from bot.cli.question import RunOptions
from bot.record.request import Mode


@with_question
def command(
    question: RunOptions, find_fix: FindFix = False, dependency: Dependency = None, all: AllBreaks = False
) -> None:
    """Bisect on this machine, with no service.

    --build and --test run in the consumer's checkout, or in XLA's if there is no consumer. $XLA_DIR is XLA's checkout
    at the commit under trial; single quotes keep your shell from expanding it.

    \b
    A pin update that breaks the build:
      xla-bisect run --upstream ~/xla --consumer . --base main --head HEAD \\
        --build 'bazel build --override_repository=xla=$XLA_DIR //plugin' \\
        --log failed-job.log

    \b
    A range of XLA commits that breaks one file:
      xla-bisect run --upstream ~/xla --good GOOD --bad BAD \\
        --build 'c++ -fsyntax-only -I $XLA_DIR ~/kernel.cc'
    """
    mode: Mode = "fix" if find_fix or dependency else "culprit"
    ask(question, *question.request(mode, dependency=dependency, all_breaks=all))
