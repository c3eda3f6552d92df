"""Ctrl-C, which never ends in a traceback. Imported before anything slow, so it imports little itself."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager

INTERRUPTED = 130
"""The exit code that shells use for Ctrl-C."""


def exit_on_ctrl_c() -> None:
    """From now on Ctrl-C ends the process at once. That is safe: guard processes end whatever it has started."""
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, lambda *_: os._exit(INTERRUPTED))


@contextmanager
def interruptible(*signals: signal.Signals) -> Iterator[None]:
    """Inside, the signals raise KeyboardInterrupt, for a command that has something to say or to remove first."""
    came = []

    def interrupt(number: int, _: object) -> None:
        came.append(number)
        raise KeyboardInterrupt

    before = {number: signal.signal(number, interrupt) for number in signals}
    try:
        yield
    except Exception:
        # Some libraries wrap an interrupt in an error of their own.
        if came:
            raise KeyboardInterrupt from None
        raise
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
