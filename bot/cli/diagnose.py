"""`xla-bisect diagnose`"""

from pathlib import Path
from typing import Annotated

import typer

from bot.cli.output import JsonOption, print_result
from workers.diagnosis import Diagnosis, read_target

_SUMMARY_FIELDS = {"kind", "error", "signature", "line", "test", "files", "targets", "symbols"}


def command(
    file: Annotated[Path, typer.Argument(help="The log, plain or gzipped, or - for standard input.")],
    passing: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A log of the same job that passed. Its lines are no failure.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Say what failed in a log, and whether the machine is to blame."""
    diagnosis = read_target(file, passing)
    key, *others = (failure.model_dump(mode="json", include=_SUMMARY_FIELDS) for failure in diagnosis.failures)
    data = key | {"infrastructure": diagnosis.infrastructure, "others": others}
    print_result(data, _as_text(diagnosis), as_json=as_json)


def _as_text(diagnosis: Diagnosis) -> str:
    key = diagnosis.key
    rows = [
        ("Error", key.error),
        ("Kind", key.kind + (" (infrastructure: no commit is to blame; run it again)" * diagnosis.infrastructure)),
        ("Log line", str(key.line or "")),
        ("Test", key.test),
        ("Files", ", ".join(key.files)),
        ("Targets", ", ".join(key.targets)),
        ("Symbols", ", ".join(key.symbols)),
        ("Signature", key.signature),
        *(("Also", other.signature) for other in diagnosis.failures[1:]),
    ]
    return "\n".join(f"{name + ':':<11}{value}" for name, value in rows if value)
