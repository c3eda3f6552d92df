"""What the front page shows. The work does not grow with the number of stored bisections."""

import math
from contextlib import suppress
from dataclasses import dataclass

from bot.queue.redis_fleet import RedisFleet
from bot.record.bisection import Bisection
from bot.store.base import Summary
from bot.store.format import UnreadableRecordError
from bot.store.redis_store import RedisStore
from bot.web.workers import WorkerState, worker_state
from workers.host.slot import SlotStatus

PAGE_SIZE = 25


@dataclass(frozen=True)
class WorkerRow:
    slot: SlotStatus
    state: WorkerState
    bisection: str | None


@dataclass(frozen=True)
class Overview:
    queue: list[Bisection]
    more_queued: int
    workers: list[WorkerRow]
    recent: list[Summary]
    page: int
    pages: int


def read_overview(store: RedisStore, fleet: RedisFleet, page: int) -> Overview:
    """The queue, the workers, and one page of recent bisections."""
    pages = max(1, math.ceil(store.count() / PAGE_SIZE))
    page = min(max(page, 1), pages)
    active = store.summaries(store.active_ids())
    claims = {slot: claim.bisection for slot, claim in fleet.claims().items()}
    return Overview(
        queue=_head_of_queue(store, active),
        more_queued=max(0, len(active) - PAGE_SIZE),
        workers=[WorkerRow(slot, worker_state(slot), claims.get(slot.name)) for slot in fleet.slots()],
        recent=store.recent(PAGE_SIZE, (page - 1) * PAGE_SIZE),
        page=page,
        pages=pages,
    )


def _head_of_queue(store: RedisStore, active: list[Summary]) -> list[Bisection]:
    head = []
    for summary in sorted(active, key=lambda s: (s.state == "queued", s.origin == "nightly", s.created))[:PAGE_SIZE]:
        with suppress(UnreadableRecordError):
            if bisection := store.find(summary.id):
                head.append(bisection)
    return sorted(head, key=lambda bisection: (not bisection.running, bisection.progress.place or math.inf))
