"""Read a log: what failed, and whether two failures are the same. Imports no other part of `workers`."""

import gzip
import io
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any, BinaryIO

from workers.config.errors import UserError, reading_file
from workers.diagnosis.contrast import Passing, contrasted, lines_of_a_pass
from workers.diagnosis.fallback import timed_out
from workers.diagnosis.matching import moved, passed, shows
from workers.diagnosis.model import Diagnosis, Failure
from workers.diagnosis.numbers import numbers_differ
from workers.diagnosis.reading import read_blocks
from workers.diagnosis.recognisers import OF_RUNNERS
from workers.diagnosis.scanning import scan
from workers.diagnosis.selection import select
from workers.diagnosis.starting import cannot_start
from workers.diagnosis.target import read_user_log

__all__ = [
    "LINES_OF_A_LOG", "Diagnosis", "Failure", "cannot_start", "diagnose", "diagnose_text", "moved",
    "numbers_differ", "passed", "read_pass", "read_target", "shows", "timed_out", "untested",
]  # fmt: skip
# How much of a passing run is remembered. A trial's lines go into the record, and a log's do not.
LINES_OF_A_STEP, LINES_OF_A_LOG = 120, 3000
_UTF_16 = ["utf_16", "utf_16_le", "utf_16_be"]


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


def read_pass(stream: BinaryIO, most: int = LINES_OF_A_STEP) -> Passing:
    """What a run that passed printed, for `contrasted`."""
    return lines_of_a_pass(read_blocks(stream), most)


def diagnose_text(text: str, *, watch: Sequence[Failure] = (), exit_code: int | None = None) -> Diagnosis:
    """`diagnose`, for text in memory."""
    return diagnose(io.BytesIO(text.encode(errors="replace")), watch=watch, exit_code=exit_code)


def read_target(path: Path | str, passing: Path | None = None) -> Diagnosis:
    """Diagnose a log that a user gave, `-` being standard input. Refuses what cannot describe a failure."""
    known: Passing = frozenset()
    if passing:
        with _user_file(passing) as blocks:
            known = lines_of_a_pass(blocks, LINES_OF_A_LOG)
    with _user_file(path) as blocks:
        diagnosis = read_user_log("on standard input" if str(path) == "-" else str(path), blocks)
    return contrasted(diagnosis, known) if passing else diagnosis


@contextmanager
def _user_file(path: Path | str) -> Iterator[Iterator[str]]:
    with reading_file(f"the log {path}", "give the path of a readable file"), ExitStack() as stack:
        stream: Any = sys.stdin.buffer if str(path) == "-" else stack.enter_context(Path(path).open("rb"))
        try:
            stream = gzip.GzipFile(fileobj=stream) if stream.peek(2).startswith(b"\x1f\x8b") else stream
            # Text with no zero byte is not UTF-16, whatever it could be decoded as. The detector takes 3 MB to load.
            wide = None
            if b"\0" in (head := stream.peek(512)[:512]):
                wide = import_module("charset_normalizer").from_bytes(head, cp_isolation=_UTF_16).best()
            yield read_blocks(stream, wide.encoding if wide else "utf-8-sig")
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise UserError(f"The log {path} is a damaged gzip file ({error}); download it again.") from None
