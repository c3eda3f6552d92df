"""Follow a bisection in the service until its verdict."""

import time
from contextlib import suppress

import typer
from redis import Redis

from bot.cli.output import print_json, print_text, tell
from bot.cli.progress import progress_display
from bot.cli.verdict_output import conclude
from bot.record.bisection import Bisection
from bot.report.data import render_json
from bot.store.redis_store import RedisStore
from workers.queue.connection import OUTAGES

_LOOK_SECONDS = 0.3
_OUTAGE_SECONDS = 120


def report_queued(redis: Redis, bisection: Bisection, *, wait: bool, as_json: bool) -> None:
    if wait:
        conclude(_wait(RedisStore(redis), bisection), as_json=as_json)
    elif as_json:
        print_json(render_json(bisection))
    else:
        print_text(f"Queued {bisection.id}; `xla-bisect show {bisection.id}` tells how it is going.")


def _wait(store: RedisStore, bisection: Bisection) -> Bisection:
    last_answer = time.monotonic()
    try:
        with progress_display() as show:
            while bisection.verdict is None:
                time.sleep(_LOOK_SECONDS)
                with suppress(*OUTAGES if time.monotonic() - last_answer < _OUTAGE_SECONDS else ()):
                    show(bisection := store.load(bisection.id))
                    last_answer = time.monotonic()
    except KeyboardInterrupt:
        tell(f"It goes on in the service; `xla-bisect cancel {bisection.id}` stops it.")
        raise typer.Exit(130) from None
    return bisection
