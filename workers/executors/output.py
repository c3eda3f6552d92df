"""Stream a container's output to disk."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from docker.types.daemon import CancellableStream

from workers.system.docker_engine import FAULTS


@contextmanager
def copying(output: "CancellableStream[bytes]", log: Path) -> Iterator[threading.Event]:
    """Gives an event that is set when the output ends. Afterwards it closes the stream, and raises a failed write."""
    copier = _Copier(output, log)
    try:
        yield copier.done
    finally:
        with suppress(OSError, *FAULTS):
            output.close()
    if copier.error:
        raise copier.error


class _Copier:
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
