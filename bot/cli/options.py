"""Options that several commands share."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import ValidationError
from typer import Argument, Option

from bot.record.request import Question, Request
from workers.config.errors import UserError
from workers.config.settings import Repo
from workers.config.text import shorten
from workers.config.variables import Variables, read_variables
from workers.diagnosis import Diagnosis, read_target
from workers.diagnosis.recognisers.infrastructure import CHECKSUM_MISMATCH, DOWNLOAD_FAILED, KILLED
from workers.git.mirror import absolute
from workers.presets.recipes import test_of

Text = str | None
Good = Annotated[Text, Option(metavar="REV", help="An XLA commit that passes; with --package, a release or a date.")]
Bad = Annotated[Text, Option(metavar="REV", help="An XLA commit that fails; with --package, a release or a date.")]
Log = Annotated[Path | None, Option(metavar="FILE", help="The log of the failure to look for; - for standard input.")]
Config = Annotated[Path | None, Option(metavar="FILE", help="Settings in TOML [default: XLA_BISECT_CONFIG].")]
State = Annotated[Path | None, Option(metavar="DIR", help="The state folder [default: XLA_BISECT_STATE].")]
FindFix = Annotated[bool, Option("--find-fix", help="Find the later commit at which the failure is gone.")]
AllBreaks = Annotated[bool, Option("--all", help="Find the culprit of every failure that is met.")]
Workaround = Annotated[bool, Option("--workaround", help="Find a patch with which the bad pin passes.")]
Dependency = Annotated[Text, Option(metavar="NAME", help="Search this dependency of XLA for the fix.")]
Environment = Annotated[str, Option(metavar="NAME", help="One of the config's environments.")]
TestName = Annotated[Text, Option(metavar="NAME", help="One of the config's named tests.")]
Id = Annotated[str, Argument(metavar="ID", help="As `xla-bisect list` shows it.")]
PackageName = Annotated[Text, Option(metavar="NAME", help="Start among the releases of this Python package.")]
Files = Annotated[list[Path] | None, Option(metavar="PATH", help="Copy this to the test's folder. Repeatable.")]
FailOn = Annotated[Text, Option(metavar="REGEX", help="The test fails if a line of its output holds this.")]
SameOutput = Annotated[bool, Option("--same-output", help="The test fails if it prints otherwise than the good end.")]
Hints = Annotated[list[str] | None, Option(metavar="TEXT", help="A backend, flag or word you suspect. Repeatable.")]
Via = Annotated[
    list[str] | None, Option(metavar="OWNER/NAME=PATH|URL", help="A project that the pin passes through. Repeatable.")
]
Wait = Annotated[bool, Option("--wait", help="Follow it, and print the verdict.")]

_ALSO_FROM_A_COMMIT = (KILLED, DOWNLOAD_FAILED, CHECKSUM_MISMATCH)
_FLAGS_OF_ANOTHER_NAME = {"revision": "verify", "test": "test_name", "all_breaks": "all"}


def target_from(log: Path | None) -> Diagnosis | None:
    """The failure in `--log`, if one was given. A fault that only a machine can have is refused."""
    target = read_target(log) if log else None
    if target and target.infrastructure and target.key.message not in _ALSO_FROM_A_COMMIT:
        raise UserError(
            f"The log shows a fault of the machine, which no commit causes ({shorten(target.key.error, 200)}); "
            "run the job again, or leave out --log."
        )
    return target


def judged_by_output(request: Request, fail_on: str | None, *, same_output: bool) -> Request:
    """The request with `--fail-on` or `--same-output`, each of which says by itself what the failure is."""
    if fail_on is None and not same_output:
        return request
    test = test_of(request.settings, request.test)
    if test is None:
        raise UserError("--fail-on and --same-output judge a test's output; give --test.")
    if sum(map(bool, (fail_on is not None, same_output, request.target, test.metric))) > 1:
        raise UserError("Give only one of --fail-on, --same-output, --log and a metric; each says what the failure is.")
    try:
        if fail_on is not None and re.search(fail_on, "") and re.search(fail_on, "any line"):
            raise UserError("--fail-on matches every line; give a pattern that only the failure prints.")
    except re.error as error:
        raise UserError(f"--fail-on is not a regular expression ({error}); correct it.") from None
    return request.but(fail_on=fail_on, same_output=same_output)


def with_via(settings: Repo, given: list[str] | None) -> Repo:
    """The settings, with each `--via` added to their own."""
    pairs = [each.partition("=") for each in given or ()]
    try:
        via = Repo(via={project: address and absolute(address) for project, _, address in pairs}).via
    except ValidationError:
        raise UserError(
            "--via takes OWNER/NAME=PATH or URL of a project other than XLA, such as jax-ml/jax=../jax."
        ) from None
    return settings.but(via=settings.via | via) if via else settings


def variables_for(state: Path | None) -> Variables:
    """The environment's variables, with `--state` in place of XLA_BISECT_STATE if it was given."""
    variables = read_variables()
    return replace(variables, state=state.expanduser().resolve()) if state else variables


def question_in(flags: Mapping[str, object]) -> dict[str, Any]:
    """The fields of a `Question`, from those of a command's flags that are named after them."""
    names = {field: field for field in Question.model_fields} | _FLAGS_OF_ANOTHER_NAME
    return {field: flags[flag] for field, flag in names.items() if flag in flags}
