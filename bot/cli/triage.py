"""`xla-bisect triage`."""

from functools import partial

from bot.cli.asking import ask, with_question
from bot.cli.question import RunOptions
from workers.config.errors import UserError

_OPTIONS = (
    "package", "project", "test", "good", "bad", "consumer", "upstream", "file", "requirement",
    "nightly_index", "fail_on", "same_output", "metric", "metric_key", "worse", "log", "hint",
    "image", "gpus", "jobs", "config", "repo", "environment", "test_name", "state", "comment", "json",
)  # fmt: skip


@partial(with_question, names=_OPTIONS)
def command(question: RunOptions) -> None:
    """Find the package and the release that broke a test, a way out, and the fix, with no build.

    Each trial gets an environment of its own, in which `python` runs the test. With --package, --good and --bad are
    its releases or dates. With --project, they are lock or freeze files, dates, or the project's revisions. Without
    --bad it starts from what is installed. With a clone of jax as --consumer, it goes on to jax's own commit.

    \b
    Examples:
      xla-bisect triage --package jax --good 0.6.1 --bad 0.7.0 \\
        --file repro.py --test 'python repro.py'
      xla-bisect triage --project . --good 2025-05-21 --test 'pytest tests'
    """
    if not question.is_prebuilt:
        raise UserError("There is nothing to install; give --package, such as --package jax, or --project.")
    ask(question, *question.request("culprit", builds=False))
