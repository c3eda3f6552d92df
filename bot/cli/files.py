"""`xla-bisect files`."""

import io
import zipfile
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from bot.cli.logs import trials_named
from bot.cli.options import Id, State, variables_for
from bot.cli.output import JsonOption, print_result
from bot.cli.queue import records
from bot.record.bisection import Bisection, Trial
from bot.record.kept_files import side_trials
from bot.report.words import count, why_no_files
from bot.store.base import Store
from workers.config.errors import UserError


def command(
    id: Id,
    to: Annotated[Path, Option(metavar="DIR", help="Where to put them. No file is overwritten.")],
    trial: Annotated[
        str | None,
        Argument(help="A trial's number, or its commit; if left out, the proof's sides go to DIR/good and DIR/bad."),
    ] = None,
    state: State = None,
    json: JsonOption = False,
) -> None:
    """Get the files that trials kept in $XLA_BISECT_KEEP, such as HLO dumps and profiles."""
    with records(variables_for(state), id) as store:
        bisection = store.load(id)
        wanted = {"": _newest(store, trials_named(bisection, trial))} if trial else _sides(bisection)
        archives = {side: archive for side, each in wanted.items() if (archive := store.files_of(each))}
    if not archives:
        first = next(iter(wanted.values()))
        raise UserError(why_no_files(bisection, first))
    for folder in (to / side for side in archives):
        # A build chose the names, so its files must not come to lie among the user's own.
        if folder.exists() and (folder.is_file() or any(folder.iterdir())):
            raise UserError(f"{folder} exists and is no empty folder; remove it, or give another --to.")
    entries = [_unpack(archive, wanted[side], side, to / side) for side, archive in archives.items()]
    lines = [_line(wanted[side], to / side) for side in archives]
    if not trial:
        lines += [_absence(bisection, side, wanted.get(side)) for side in ("good", "bad") if side not in archives]
    print_result({"id": id, "files": entries}, "\n".join(lines), as_json=json)


def _newest(store: Store, trials: list[Trial]) -> Trial:
    """Of one commit's trials, the last whose files are stored."""
    return max(reversed(trials), key=lambda trial: (store.has_files(trial), trial.kept.files > 0))


def _sides(bisection: Bisection) -> dict[str, Trial]:
    if sides := side_trials(bisection):
        return sides
    answer = bisection.answer
    if not (answer and (answer.good_side or answer.bad_side)):
        raise UserError(
            f"The bisection {bisection.id} has no proof{'' if bisection.verdict else ' yet'}, and so no two sides; "
            f"name one of the trials that `xla-bisect show {bisection.id}` lists."
        )
    named = {side.trial for side in (answer.good_side, answer.bad_side) if side}
    if left_out := next((trial for trial in bisection.trials if trial.id in named and trial.kept.left_out), None):
        raise UserError(why_no_files(bisection, left_out))
    raise UserError("Neither side of the proof kept a file; have the build or the test write to $XLA_BISECT_KEEP.")


def _unpack(archive: bytes, trial: Trial, side: str, folder: Path) -> dict[str, object]:
    try:
        # zipfile makes no links, and keeps every path inside the folder.
        with zipfile.ZipFile(io.BytesIO(archive)) as packed:
            packed.extractall(folder)
    except zipfile.BadZipFile:
        raise UserError(f"The stored files of trial {trial.number} are damaged; run the bisection again.") from None
    commit = trial.subject.xla or None
    return {"side": side or None, "trial": trial.id, "commit": commit, "folder": str(folder), **dict(trial.kept)}


def _line(trial: Trial, folder: Path) -> str:
    left_out = f"; {trial.kept.left_out:,} left out, and its log says why" if trial.kept.left_out else ""
    return f"{folder}: {count(trial.kept.files, 'file')} of trial {trial.number} at {trial.subject.name}{left_out}"


def _absence(bisection: Bisection, side: str, trial: Trial | None) -> str:
    return why_no_files(bisection, trial) if trial else f"The {side} side kept no files."
