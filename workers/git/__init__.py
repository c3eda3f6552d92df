"""Reads and mirrors git repositories. Never writes to a user's own clone."""
