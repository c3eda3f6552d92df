"""Read a log: what failed, and whether two failures are the same."""

import io
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from config.errors import UserError
from config.variables import redact
from workers.diagnosis.model import Diagnosis, Failure


def diagnose(stream: BinaryIO, *, watch: Sequence[Failure] = (), exit_code: int | None = None) -> Diagnosis:
    lines = [line.strip() for line in stream.read().decode(errors="replace").splitlines() if line.strip()]
    error = redact(next((line for line in lines if "error" in line.lower()), "".join(lines[-1:])))
    return Diagnosis(failures=(Failure(kind="unknown", error=error, signature=re.sub(r"\S*[/\d]\S*", "#", error)),))


def diagnose_text(text: str, *, watch: Sequence[Failure] = (), exit_code: int | None = None) -> Diagnosis:
    return diagnose(io.BytesIO(text.encode(errors="replace")), watch=watch, exit_code=exit_code)


def diagnose_file(path: Path, *, watch: Sequence[Failure] = (), exit_code: int | None = None) -> Diagnosis:
    try:
        with path.open("rb") as stream:
            return diagnose(stream, watch=watch, exit_code=exit_code)
    except OSError as error:
        raise UserError(f"Cannot read the log {path} ({error.strerror}); check the path.") from None


def read_target(path: Path) -> Diagnosis:
    return diagnose(sys.stdin.buffer) if str(path) == "-" else diagnose_file(path)


def timed_out(seconds: float) -> Failure:
    return Failure(kind="timeout", error=f"Timed out after {seconds:g} s", signature="timeout")


def shows(seen: Failure, target: Failure) -> bool:
    return seen.signature == target.signature


def moved(seen: Failure, target: Failure) -> bool:
    return shows(seen, target) and seen.files != target.files


def passed(diagnosis: Diagnosis, target: Failure) -> bool:
    return target.test in diagnosis.passed_tests


__all__ = [
    "Diagnosis", "Failure", "diagnose", "diagnose_file", "diagnose_text",
    "moved", "passed", "read_target", "shows", "timed_out",
]  # fmt: skip
