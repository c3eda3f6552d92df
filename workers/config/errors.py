"""Errors that are shown to people as one line, without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager


class UserError(Exception):
    """Bad input or set-up. The message names the cause and the remedy, and trying again will not help."""


class UnfitError(UserError):
    """This machine lacks something that a trial needs, and another may have it."""


class UnavailableError(UserError):
    """Something outside is down or out of reach. Trying again later may help."""


class OutageError(UnavailableError):
    """Something outside that works at other times is down. The service waits for it."""


class LostError(UnavailableError):
    """A cluster took a job away. That is routine there, and says little about the next attempt."""


def wait_asked(error: Exception) -> float:
    """The seconds that a rate limit behind the error asked us to wait, or 0."""
    return float(getattr(error, "wait", 0))


@contextmanager
def reading_file(what: str, remedy: str, kind: type[UserError] = UserError) -> Iterator[None]:
    """Inside, a file that cannot be read is the user's error, which names it as `what`."""
    try:
        yield
    except OSError as error:
        raise kind(f"Cannot read {what} ({error.strerror}); {remedy}.") from None
