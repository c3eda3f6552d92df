"""`xla-bisect logs`."""

from typing import Annotated

from typer import Argument

from bot.cli.options import Id, State, variables_for
from bot.cli.output import JsonOption, print_result
from bot.cli.queue import records
from bot.record.bisection import Bisection, Trial
from workers.config.errors import UserError

_NO_LOG = "There is no log: it has expired, or its worker sent none."


def command(
    id: Id,
    trial: Annotated[str | None, Argument(help="A trial's number, or its commit; all trials if left out.")] = None,
    state: State = None,
    json: JsonOption = False,
) -> None:
    """Print the logs of a bisection's trials."""
    with records(variables_for(state), id) as store:
        bisection = store.load(id)
        chosen = trials_named(bisection, trial) if trial else bisection.trials_of_all_rounds
        logs = [(each, store.log_of(each)) for each in chosen]
    entries = [{"trial": t.id, "commit": t.subject.xla, "outcome": t.outcome, "log": log} for t, log in logs]
    text = "\n".join(f"==> Trial {t.number} at {t.subject.name}: {t.outcome}\n{log or _NO_LOG}" for t, log in logs)
    print_result({"id": id, "logs": entries}, text or "No trial has started.", as_json=json)


def trials_named(bisection: Bisection, name: str) -> list[Trial]:
    """The trials with this id, number or commit. It is the user's error if there is none."""
    if found := [trial for trial in bisection.trials_of_all_rounds if _is_named(trial, name)]:
        return found
    raise UserError(f"The bisection {bisection.id} has no trial {name!r}; `xla-bisect show {bisection.id}` lists them.")


def _is_named(trial: Trial, name: str) -> bool:
    return name in (trial.id, trial.number) or (len(name) >= 6 and trial.subject.xla.startswith(name))
