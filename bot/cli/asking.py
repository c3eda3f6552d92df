"""Answer a question on this machine: what `run` and `verify` both do."""

import dataclasses
import functools
import inspect
import signal
from collections.abc import Callable, Sequence
from typing import Any

from bot.cli.interrupts import interruptible
from bot.cli.options import variables_for
from bot.cli.output import tell
from bot.cli.progress import progress_display
from bot.cli.question import RunOptions
from bot.cli.verdict_output import conclude
from bot.coordinator.local_run import Interrupted, run_locally
from bot.record.bisection import Bisection
from bot.record.request import Request
from workers.config.errors import UserError
from workers.config.settings import Settings
from workers.config.variables import Variables


def with_question(function: Callable[..., None], names: Sequence[str] = ()) -> Callable[..., None]:
    """Give a command whose first parameter is a `RunOptions` these fields of it as options, or else all of them."""
    names = names or [field.name for field in dataclasses.fields(RunOptions)]
    own = list(inspect.signature(function).parameters.values())[1:]
    shared = [inspect.signature(RunOptions).parameters[name] for name in names]

    @functools.wraps(function)
    def command(**options: Any) -> None:
        question = RunOptions(**{name: options.pop(name) for name in names})
        function(question, **options)

    parameters = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in (*shared, *own)]
    vars(command)["__signature__"] = inspect.Signature(parameters)
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def ask(question: RunOptions, request: Request, settings: Settings) -> None:
    """Run the bisection with progress, print its verdict, and exit as the verdict says."""
    bisection, variables = run_here(question, request, settings), variables_for(question.state)
    try:
        conclude(bisection, as_json=question.json, state=question.state and variables.state)
    finally:
        _post(bisection, variables)


def run_here(question: RunOptions, request: Request, settings: Settings) -> Bisection:
    variables = variables_for(question.state)
    state = variables.state
    if question.comment and not (variables.github_token or variables.app_key):
        raise UserError("--comment needs to write to GitHub; set XLA_BISECT_GITHUB_TOKEN.")
    # A CI runner that cancels a job sends SIGTERM. A shell that starts one in the background has SIGINT ignored.
    with interruptible(signal.SIGINT, signal.SIGTERM), progress_display() as show:
        try:
            # Not every change to what the commands use can be noticed, so resuming must be asked for.
            resume, token = question.state is not None, variables.fetch_token
            bisection = run_locally(
                request, settings, state, jobs=question.jobs, resume=resume, fetch_token=token, show=show, say=tell
            )
        except Interrupted as interruption:
            bisection = interruption.bisection
    if bisection.trials and not question.json:
        tell(f"`xla-bisect logs {bisection.id}{f' --state {state}' if question.state else ''}` prints the logs.\n")
    return bisection


def _post(bisection: Bisection, variables: Variables) -> None:
    request = bisection.request
    if request.repo and request.origin.thread:
        from bot.github.once import post_report
        from bot.report.comment import render_comment

        address = post_report(variables, request.repo, request.origin.thread, render_comment(bisection), "run")
        tell(f"Posted {address}")
