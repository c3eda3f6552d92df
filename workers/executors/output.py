"""A container's output, on its way to disk."""

import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path


class Copier:
    def __init__(self, output: Iterable[bytes], log: Path) -> None:
        self.done = threading.Event()
        self.error: OSError | None = None
        self._file = log.open("wb", buffering=0)
        threading.Thread(target=self._copy, args=(output,), daemon=True).start()

    def _copy(self, output: Iterable[bytes]) -> None:
        # A broken stream ends the copy like a finished one; the container's state tells them apart.
        with self._file, suppress(Exception):
            for chunk in output:
                try:
                    self._file.write(chunk)
                except OSError as error:
                    self.error = error
                    break
        self.done.set()
