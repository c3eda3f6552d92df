"""Decides and talks. Holds the GitHub credentials, and runs none of a consumer's code."""

import config  # noqa: F401 - makes the released names importable
