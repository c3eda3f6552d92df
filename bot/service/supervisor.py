"""The child processes of `serve`, started again whenever one dies."""

import logging
import sys
import threading
import time
from collections.abc import Mapping, Sequence

from workers.system.processes import GuardedProcess

logger = logging.getLogger(__name__)

_RESTART_SECONDS = 1


class Child:
    """A running `xla-bisect` command. If `serve` is killed it gets SIGTERM, so it finishes its trial."""

    def __init__(self, arguments: Sequence[str], env: Mapping[str, str]) -> None:
        self._arguments, self._env = arguments, env
        self._start()

    def _start(self) -> None:
        self._started = time.monotonic()
        # -P: the working folder may be a consumer with a `bot` or `workers` of its own.
        command = [sys.executable, "-P", "-m", "xla_bisect", *self._arguments]
        self._process = GuardedProcess(command, "TERM", env=self._env)

    def revive(self) -> None:
        """Start it again if it has died, at most once a second."""
        if self._process.poll() is not None and time.monotonic() - self._started > _RESTART_SECONDS:
            logger.warning("`%s` ended with %d; starting it again", " ".join(self._arguments), self._process.returncode)
            self._process.end()
            self._start()

    def ask_to_stop(self) -> None:
        """Send the first SIGTERM, which lets it finish its trial."""
        self._process.terminate()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def end(self) -> None:
        """Stop it now, and kill it if it lingers."""
        self._process.end(grace_seconds=20)


def drain_children(children: Sequence[Child], abort: threading.Event) -> None:
    """Let the children finish their work, or end them as soon as `abort` is set."""
    for child in children:
        child.ask_to_stop()
    while any(child.alive for child in children) and not abort.wait(0.1):
        pass
    for child in children:
        child.end()
