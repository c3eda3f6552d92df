"""Child processes that do not outlive their parent, even when it is killed."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from typing import Any


class Guard:
    """Runs `command` if this process dies before `dismiss`."""

    def __init__(self, command: Sequence[str], env: Mapping[str, str]) -> None:
        # The shell waits on a pipe that only this process writes to, so it wakes however this process dies.
        self._process = subprocess.Popen(
            ["sh", "-c", 'read -r _; "$@"', "guard", *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=env,
            start_new_session=True,
        )

    def dismiss(self) -> None:
        """End the guard without running its command."""
        with self._process:
            self._process.kill()


def group_guard(leader: int, orphan_signal: str = "KILL") -> Guard:
    """A guard that signals the process group of `leader` if this process dies."""
    return Guard(["kill", "-s", orphan_signal, "--", f"-{leader}"], {"PATH": os.defpath})


def kill_group(leader: int) -> None:
    """Kill the process group of `leader`, if any of it is left."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


class GuardedProcess(subprocess.Popen[bytes]):
    """Runs in a process group of its own, which gets `orphan_signal` if this process dies."""

    def __init__(
        self,
        command: Sequence[str],
        orphan_signal: str = "KILL",
        *,
        before_start: Callable[[int], None] = lambda pid: None,
        **options: Any,
    ) -> None:
        # A shell holds the command back until we send a line, so that it never runs without its guard.
        gate = ["sh", "-c", 'read -r _ && exec "$@" </dev/null', "gate"]
        super().__init__([*gate, *command], stdin=subprocess.PIPE, start_new_session=True, **options)
        assert self.stdin
        with contextlib.suppress(BrokenPipeError), self.stdin as opener:
            self._guard = group_guard(self.pid, orphan_signal)
            before_start(self.pid)
            opener.write(b"\n")
        self.stdin = None

    def end(self, grace_seconds: float | None = 0) -> None:
        """Ask the process to stop, wait for it, then kill what is left of its group."""
        if grace_seconds != 0:
            self.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.wait(grace_seconds)
        kill_group(self.pid)
        self.wait()
        self._guard.dismiss()
