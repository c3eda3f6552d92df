"""Options that several commands share."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from bot.record.request import Question
from config.errors import UserError
from config.text import shorten
from config.variables import Variables, read_variables
from workers.diagnosis import Diagnosis, read_target

Text = str | None
Good = Annotated[Text, Option(metavar="REV", help="An XLA commit that passes.")]
Bad = Annotated[Text, Option(metavar="REV", help="An XLA commit that fails.")]
Log = Annotated[Path | None, Option(metavar="FILE", help="The log of the failure to look for; - for standard input.")]
Config = Annotated[Path | None, Option(metavar="FILE", help="Settings in TOML [default: XLA_BISECT_CONFIG].")]
State = Annotated[Path | None, Option(metavar="DIR", help="The state folder [default: XLA_BISECT_STATE].")]
FindFix = Annotated[bool, Option("--find-fix", help="Find the later commit at which the failure is gone.")]
AllBreaks = Annotated[bool, Option("--all", help="Find the culprit of every failure that is met.")]
Workaround = Annotated[bool, Option("--workaround", help="Try the bad pin with the culprit reverted or a fix picked.")]
Dependency = Annotated[Text, Option(metavar="NAME", help="Search this dependency of XLA for the fix.")]
Environment = Annotated[str, Option(metavar="NAME", help="One of the config's environments.")]
TestName = Annotated[Text, Option(metavar="NAME", help="One of the config's named tests.")]
Id = Annotated[str, Argument(metavar="ID", help="As `xla-bisect list` shows it.")]
Wait = Annotated[bool, Option("--wait", help="Follow it, and print the verdict.")]

_FLAGS_OF_ANOTHER_NAME = {"revision": "verify", "test": "test_name", "all_breaks": "all"}


def target_from(log: Path | None) -> Diagnosis | None:
    """The failure in `--log`, if one was given. A fault of the machine is refused."""
    target = read_target(log) if log else None
    if target and target.infrastructure:
        raise UserError(
            f"The log shows a fault of the machine, which no commit causes ({shorten(target.key.error, 200)}); "
            "run the job again, or leave out --log."
        )
    return target


def variables_for(state: Path | None) -> Variables:
    """The environment's variables, with `--state` in place of XLA_BISECT_STATE if it was given."""
    variables = read_variables()
    return replace(variables, state=state.expanduser().resolve()) if state else variables


def question_in(flags: Mapping[str, object]) -> dict[str, Any]:
    """The fields of a `Question`, from those of a command's flags that are named after them."""
    names = {field: field for field in Question.model_fields} | _FLAGS_OF_ANOTHER_NAME
    return {field: flags[flag] for field, flag in names.items() if flag in flags}
