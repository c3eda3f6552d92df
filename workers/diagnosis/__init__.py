"""Read a log: what failed, and whether two failures are the same. Imports no other part of `workers`."""

import io
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from config.errors import UserError
from workers.diagnosis.fallback import timed_out
from workers.diagnosis.matching import moved, passed, shows
from workers.diagnosis.model import Diagnosis, Failure
from workers.diagnosis.scanning import scan
from workers.diagnosis.selection import select

__all__ = [
    "Diagnosis", "Failure", "diagnose", "diagnose_file", "diagnose_text",
    "moved", "passed", "read_target", "shows", "timed_out",
]  # fmt: skip


def diagnose(stream: BinaryIO, *, watch: Sequence[Failure] = (), exit_code: int | None = None) -> Diagnosis:
    """Read the output of a failed step. The lists are capped, but what matches a failure in `watch` is always kept."""
    return select(scan(stream, watch), exit_code)


def diagnose_text(text: str, *, watch: Sequence[Failure] = (), exit_code: int | None = None) -> Diagnosis:
    """`diagnose`, for text in memory."""
    return diagnose(io.BytesIO(text.encode(errors="replace")), watch=watch, exit_code=exit_code)


def diagnose_file(path: Path, *, watch: Sequence[Failure] = (), exit_code: int | None = None) -> Diagnosis:
    """`diagnose`, for a file."""
    with _opened(path) as stream:
        return diagnose(stream, watch=watch, exit_code=exit_code)


def read_target(path: Path | str) -> Diagnosis:
    """Diagnose a log that a user gave, `-` being standard input. Refuses what cannot describe a failure."""
    if str(path) == "-":
        name, scanned = "on standard input", scan(sys.stdin.buffer, ())
    else:
        with _opened(Path(path)) as stream:
            name, scanned = str(path), scan(stream, ())
    if scanned.last_page is None:
        raise UserError(f"The log {name} is empty or damaged; give the output of the failed build or test.")
    if scanned.binary and not any(scanned.found.values()):
        raise UserError(f"The log {name} is not text; unpack it if it is an archive, and give the failed job's log.")
    return select(scanned, None)


@contextmanager
def _opened(path: Path) -> Iterator[BinaryIO]:
    try:
        with path.open("rb") as stream:
            yield stream
    except OSError as error:
        raise UserError(f"Cannot read the log {path} ({error.strerror}); give the path of a readable file.") from None
