"""Errors that are shown to people as one line, without a traceback."""


class UserError(Exception):
    """Bad input or set-up. The message names the cause and the remedy, and trying again will not help."""


class UnfitError(UserError):
    """This machine lacks something that a trial needs, and another may have it."""


class UnavailableError(UserError):
    """Something outside is down or out of reach. Trying again later may help."""


class OutageError(UnavailableError):
    """Something outside that works at other times is down. The service waits for it."""


def wait_asked(error: Exception) -> float:
    """The seconds that a rate limit behind the error asked us to wait, or 0."""
    return float(getattr(error, "wait", 0))
