"""Decides and talks. Holds the GitHub credentials, and runs none of a consumer's code."""
