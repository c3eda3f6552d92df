"""The first SIGTERM or Ctrl-C lets the work in hand finish; the second stops it."""

import signal
import threading


def stop_events() -> tuple[threading.Event, threading.Event]:
    """Handle both signals. Returns the events that the first and the second set: drain, and abort."""
    drain, abort = threading.Event(), threading.Event()

    def note() -> None:
        (abort if drain.is_set() else drain).set()

    for stop in (signal.SIGINT, signal.SIGTERM):
        # A new thread sets the event: the interrupted one may hold the event's lock, and would wait for itself.
        signal.signal(stop, lambda *_: threading.Thread(target=note).start())
    return drain, abort
