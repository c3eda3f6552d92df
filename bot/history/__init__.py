"""Reads from git what the inquiry needs. A reader returns its value; only patches are kept as they are met."""
