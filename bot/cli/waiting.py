"""Follow a bisection in the service until its verdict."""

import signal
import time
from contextlib import suppress

import typer
from redis import Redis

from bot.cli.interrupts import INTERRUPTED, interruptible
from bot.cli.output import print_result, tell
from bot.cli.progress import progress_display
from bot.cli.verdict_output import conclude
from bot.record.bisection import Bisection
from bot.report.data import render_json
from bot.store.redis_store import RedisStore
from workers.queue.connection import OUTAGES

_LOOK_SECONDS = 0.3
_OUTAGE_SECONDS = 120


def report_queued(redis: Redis, bisection: Bisection, *, wait: bool, as_json: bool) -> None:
    """Say that the bisection is queued, or with `wait`, follow it to its verdict."""
    if wait:
        conclude(_wait(RedisStore(redis), bisection), as_json=as_json)
    text = f"Queued {bisection.id}; `xla-bisect show {bisection.id}` tells how it is going."
    print_result(render_json(bisection), text, as_json=as_json)


def _wait(store: RedisStore, bisection: Bisection) -> Bisection:
    last_answer = time.monotonic()
    try:
        with interruptible(signal.SIGINT), progress_display() as show:
            show(bisection)
            while bisection.verdict is None:
                time.sleep(_LOOK_SECONDS)
                with suppress(*OUTAGES if time.monotonic() - last_answer < _OUTAGE_SECONDS else ()):
                    show(bisection := store.load(bisection.id))
                    last_answer = time.monotonic()
    except KeyboardInterrupt:
        tell(f"It goes on in the service; `xla-bisect cancel {bisection.id}` stops it.")
        raise typer.Exit(INTERRUPTED) from None
    return bisection
