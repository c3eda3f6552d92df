"""One command of a trial, and the limits that every executor holds it to."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from workers.host.gpus import Gpu
from workers.host.slot import Slot
from workers.host.workspace import Workspace
from workers.trial import TrialSpec

Interruption = Literal["cancelled", "timeout", "flood", "out of memory"]
KILLED = 137
# Tells a preset to leave its Bazel server running: `new`, or `kept` where an earlier step has left one.
# That server notes its process in this file of `$XLA_BISECT_OUT`.
WARM_VARIABLE, SERVER_PID_FILE = "XLA_BISECT_WARM", "bazel/server/server.pid.txt"
_LOOK_SECONDS = 0.1


@dataclass(frozen=True)
class Step:
    command: str
    variables: Mapping[str, str | Path]
    """Paths are the worker's; an executor gives the command its own view of them."""
    log: Path
    seconds: float
    log_bytes: int
    cancelled: threading.Event
    on_look: Callable[[], None] = lambda: None
    is_test: bool = False

    def supervise(self, wait_for_exit: Callable[[float], bool]) -> Interruption | None:
        """Wait for the command to exit, or say why it must be stopped."""
        deadline = time.monotonic() + self.seconds
        while True:
            exited = wait_for_exit(_LOOK_SECONDS)
            self.on_look()
            if self.log.stat().st_size > self.log_bytes:
                return "flood"
            if exited:
                return None
            if self.cancelled.is_set():
                return "cancelled"
            if time.monotonic() > deadline:
                return "timeout"


@dataclass(frozen=True)
class Exit:
    code: int
    interruption: Interruption | None = None
    waited: float = 0
    """Seconds in a cluster's queue."""
    nodes: tuple[str, ...] = ()


class NoSuchArtifact(Exception):
    """The dated image that a trial is about does not exist, so the trial is a skip."""


class Executor(Protocol):
    def run(self, step: Step) -> Exit:
        """Run the step to its end, with its output in `step.log`, and leave nothing running but a warm server."""


class Opened(NamedTuple):
    """A backend that is ready for one trial."""

    executor_in: Callable[[Workspace, Sequence[Gpu]], Executor]
    """Takes the GPUs that are lent to the steps which it will run."""
    image_digest: str | None = None
    image_source: str | None = None
    repeatable: bool = False
    """The image settles all that a step sees, so the result may answer for another bisection."""


class Backend(ABC):
    """One way of running trials, as the config's `executor` names it."""

    uses_image = False

    @abstractmethod
    def open(self, spec: TrialSpec, slot: Slot, cancelled: threading.Event) -> AbstractContextManager[Opened]:
        """Get ready for a trial, and on leaving, end whatever it left running."""

    def fetch(self, image: str | None, say: Callable[[str], None]) -> None:  # noqa: B027 - most have nothing to fetch
        """Get the image before `run` records anything, so that a wrong name is refused at once."""

    @abstractmethod
    def check(self) -> str:
        """Say what trials would run on, or raise an error with the remedy."""
