"""Runs one step's command, on this machine or in a container. Does not read its output."""
