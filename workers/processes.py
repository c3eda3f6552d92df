"""Child processes that do not outlive their parent, even when it is killed."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from typing import Any


class Guard:
    """Runs `command` if this process dies before `dismiss`."""

    def __init__(self, command: Sequence[str], env: Mapping[str, str]) -> None:
        # It blocks on a pipe that only this process holds, so it wakes however this process dies.
        self._process = subprocess.Popen(
            ["sh", "-c", 'read -r _; "$@"', "guard", *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=env,
            start_new_session=True,
        )

    def dismiss(self) -> None:
        with self._process:
            self._process.kill()


class GuardedProcess(subprocess.Popen[bytes]):
    """Runs in a process group of its own, which gets `orphan_signal` if this process dies."""

    def __init__(self, command: Sequence[str], orphan_signal: str = "KILL", **options: Any) -> None:
        super().__init__(command, stdin=subprocess.DEVNULL, start_new_session=True, **options)
        self._guard = Guard(["kill", "-s", orphan_signal, "--", f"-{self.pid}"], {"PATH": os.defpath})

    def end(self, grace_seconds: float | None = 0) -> None:
        """Ask the process to stop, wait for it, then kill what is left of its group."""
        if grace_seconds != 0:
            self.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.wait(grace_seconds)
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
        self.wait()
        self._guard.dismiss()
