"""One word for what a build worker is doing."""

from typing import Literal, get_args

from workers.host.slot import SlotStatus

WorkerState = Literal["busy", "idle", "draining", "disk_full", "no_docker"]
WORKER_STATES: tuple[WorkerState, ...] = get_args(WorkerState)


def worker_state(slot: SlotStatus) -> WorkerState:
    """The word for the front page and the metrics."""
    if slot.draining:
        return "draining"
    if slot.trial:
        return "busy"
    if slot.disk_full:
        return "disk_full"
    return "no_docker" if slot.engine_down and not slot.runs_locally else "idle"
