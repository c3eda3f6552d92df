"""Helpers of `make lint`. They are not part of the package."""
