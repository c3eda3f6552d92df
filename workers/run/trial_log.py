"""The log of a trial as it is stored: every step, cut down to a bounded size around its error."""

import gzip
import mmap
import os
from pathlib import Path

from workers.config.variables import redact
from workers.diagnosis import Failure

_HEAD, _AROUND, _TAIL = 128 << 10, 128 << 10, 1 << 20
_FULL_DETAIL_BYTES = 4 << 20
_BRIEF_BYTES = 4 << 10


class TrialLog:
    def __init__(self, step_file: Path) -> None:
        self.step_file = step_file
        """Where the running step writes."""
        self.error_line: int | None = None
        self._text = ""
        step_file.unlink(missing_ok=True)

    def note(self, text: str, failure: Failure | None = None) -> None:
        text = redact(text if text.endswith("\n") or not text else f"{text}\n")
        if failure and self.error_line is None:
            found = text.find(_needle(failure))
            self.error_line = self._text.count("\n") + text.count("\n", 0, found if found >= 0 else -1) + 1
        self._text += text

    def keep_step(self, failure: Failure | None) -> None:
        needle = _needle(failure) if failure else None
        self.note(_excerpt(self.step_file, needle, brief=len(self._text) > _FULL_DETAIL_BYTES), failure)
        self.step_file.unlink()

    def close(self) -> None:
        """Keep the end of a step that was cut short, and free its file."""
        self.note(read_tail(self.step_file, _AROUND))
        self.step_file.unlink(missing_ok=True)

    def compressed(self) -> bytes:
        """So far, with the end of the step that is running."""
        running = redact(read_tail(self.step_file, _AROUND))
        return gzip.compress((self._text + running).encode(errors="replace"), compresslevel=3)


def read_tail(path: Path, size: int) -> str:
    try:
        with path.open("rb") as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - size))
            return file.read(size).decode(errors="replace")
    except FileNotFoundError:
        return ""


def _needle(failure: Failure) -> str:
    """Colour codes and prefixes lie at the start of a line, so its end is the part found as it is."""
    return failure.error[-40:]


def _excerpt(path: Path, needle: str | None, *, brief: bool) -> str:
    size = path.stat().st_size
    if brief or size <= _HEAD + _TAIL:
        return read_tail(path, _BRIEF_BYTES if brief else size)
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        found = content.find(needle.encode()) if needle else -1
        windows = [(0, _HEAD), *([(found - _AROUND, found + _AROUND)] if found >= 0 else []), (size - _TAIL, size)]
        parts, shown = [], 0
        for start, end in sorted(windows):
            if start > shown:
                parts.append(f"\n[{start - shown:,} bytes left out]\n".encode())
            parts.append(content[max(start, shown) : end])
            shown = max(shown, end)
    return b"".join(parts).decode(errors="replace")
