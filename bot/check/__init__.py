"""Foretell what a new pin breaks in the consumer, from git alone: nothing is built, and none of its code is run.

`uses` reads what the consumer names. Each kind of `Need` says whether XLA meets it at a position of the `Timeline`, and
what took its place. `symbols` does the like for C++ names, and `rewrite` makes the patch.
"""

from bot.check.forecast import check
from bot.check.model import Edit, Finding, Forecast

__all__ = ["Edit", "Finding", "Forecast", "check"]
