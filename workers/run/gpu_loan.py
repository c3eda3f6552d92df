"""A trial's GPUs, which it holds only while it tests, so that none is idle during a build."""

import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from workers.host.gpus import Gpu, borrow, require_gpus
from workers.host.slot import Slot


@dataclass
class GpuLoan:
    slot: Slot
    count: int
    wanted_model: str | None
    cancelled: threading.Event
    waited_seconds: float = 0
    held_seconds: float = 0
    uuids: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        self._offered = require_gpus(self.slot.status.gpus, self.count, self.wanted_model) if self.count else []
        self.models: list[str | None] = [*dict.fromkeys(gpu.model for gpu in self._offered)] or [None]
        """Those that it may get, and afterwards the one that it had."""

    @contextmanager
    def held(self) -> Iterator[list[Gpu]]:
        """Wait for the GPUs, and keep every other trial off them."""
        asked = time.monotonic()
        with ExitStack() as stack:
            with self.slot.waiting("for a GPU" if self.count else None):
                gpus = stack.enter_context(borrow(self._offered, self.count, self.slot.state, self.cancelled))
            lent = time.monotonic()
            if gpus:
                self.models, self.uuids = [gpus[0].model], tuple(gpu.uuid for gpu in gpus)
            if self.count:
                self.waited_seconds += lent - asked
            try:
                yield gpus
            finally:
                self.held_seconds += (time.monotonic() - lent) * len(gpus)
