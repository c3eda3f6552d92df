"""Read a log: what failed, and whether two failures are the same. Imports no other part of `workers`."""

import io
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from workers.config.errors import reading_file
from workers.diagnosis.fallback import timed_out
from workers.diagnosis.matching import moved, passed, shows
from workers.diagnosis.model import Diagnosis, Failure
from workers.diagnosis.numbers import numbers_differ
from workers.diagnosis.recognisers import OF_RUNNERS
from workers.diagnosis.scanning import scan
from workers.diagnosis.selection import select
from workers.diagnosis.starting import cannot_start
from workers.diagnosis.target import read_user_log

__all__ = [
    "Diagnosis", "Failure", "cannot_start", "diagnose", "diagnose_file", "diagnose_text",
    "moved", "numbers_differ", "passed", "read_target", "shows", "timed_out", "untested",
]  # fmt: skip


def diagnose(
    stream: BinaryIO, *, watch: Sequence[Failure] = (), exit_code: int | None = None, hung_after: float | None = None
) -> Diagnosis:
    """Read the output of a step that failed, or that was stopped after `hung_after` seconds.

    The lists are capped, but what matches a failure in `watch` is always kept.
    """
    return select(scan(stream, watch), exit_code, hung_after)


def untested(stream: BinaryIO, watch: Sequence[Failure] = ()) -> str | None:
    """Why the output of a test step that exited 0 is no pass, as a phrase. None if nothing says so."""
    return scan(stream, watch, OF_RUNNERS).scope.tally.untested()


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
        return read_user_log("on standard input", sys.stdin.buffer)
    with _opened(Path(path)) as stream:
        return read_user_log(str(path), stream)


@contextmanager
def _opened(path: Path) -> Iterator[BinaryIO]:
    with reading_file(f"the log {path}", "give the path of a readable file"), path.open("rb") as stream:
        yield stream
