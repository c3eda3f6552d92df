"""Runs trials and reports facts; also reads git, pins, patches and logs for `bot`. Knows nothing of GitHub."""
