"""Errors that are shown to people as one line, without a traceback."""


class UserError(Exception):
    """Bad input or set-up. The message names the cause and the remedy, and trying again will not help."""


class UnfitError(UserError):
    """This machine lacks something that a trial needs, and another may have it."""


class UnavailableError(UserError):
    """Something outside is down or out of reach. Trying again later may help."""


class OutageError(UnavailableError):
    """Something outside that works at other times is down. The service waits for it."""
