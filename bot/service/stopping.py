"""The first SIGTERM or Ctrl-C lets the work in hand finish; the second stops it."""

import signal
import threading


def stop_events() -> tuple[threading.Event, threading.Event]:
    drain, abort = threading.Event(), threading.Event()

    def note() -> None:
        (abort if drain.is_set() else drain).set()

    for stop in (signal.SIGINT, signal.SIGTERM):
        # The interrupted thread may hold the very lock that setting the event needs.
        signal.signal(stop, lambda *_: threading.Thread(target=note).start())
    return drain, abort
