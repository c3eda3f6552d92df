"""`xla-bisect triage`."""

from functools import partial

from bot.cli.asking import ask, with_question
from bot.cli.question import RunOptions
from workers.config.errors import UserError

_OPTIONS = (
    "package", "test", "good", "bad", "consumer", "upstream", "file", "requirement", "nightly_index",
    "fail_on", "same_output", "metric", "metric_key", "worse", "log", "hint",
    "image", "gpus", "jobs", "config", "repo", "environment", "test_name", "state", "comment", "json",
)  # fmt: skip


@partial(with_question, names=_OPTIONS)
def command(question: RunOptions) -> None:
    """Find the release that broke a script, a workaround, and the fix, with no build.

    Each release gets an environment of its own, in which `python` runs the test. --good and --bad are releases or
    dates. Without --bad it starts from the installed or the newest release, and without --good it walks back to one.
    With clones of both projects it also names suspects. `run` takes the same options, and goes on to prove one.

    \b
    Example:
      xla-bisect triage --package jax --good 0.6.1 --bad 0.7.0 \\
        --file repro.py --test 'python repro.py'
    """
    if question.package is None:
        raise UserError("The package is missing; give --package, such as --package jax.")
    ask(question, *question.request("culprit", builds=False))
