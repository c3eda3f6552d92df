"""Child processes that do not outlive their parent, even when it is killed."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Sequence
from typing import Any

# The guard blocks on a pipe that only the parent holds, so it wakes however the parent dies.
_GUARD = 'read -r _; kill -s "$1" -- "-$2" 2>/dev/null'


class GuardedProcess(subprocess.Popen[bytes]):
    """Runs in a process group of its own, which gets `orphan_signal` if this process dies."""

    def __init__(self, command: Sequence[str], orphan_signal: str = "KILL", **options: Any) -> None:
        super().__init__(command, stdin=subprocess.DEVNULL, start_new_session=True, **options)
        self._guard = subprocess.Popen(
            ["sh", "-c", _GUARD, "guard", orphan_signal, str(self.pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={"PATH": os.defpath},
            start_new_session=True,
        )

    def end(self, grace_seconds: float | None = 0) -> None:
        """Ask the process to stop, wait for it, then kill what is left of its group."""
        if grace_seconds != 0:
            self.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.wait(grace_seconds)
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
        self.wait()
        with self._guard:
            self._guard.kill()
