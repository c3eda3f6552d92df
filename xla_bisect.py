"""Starts `xla-bisect`. It has a name of its own, because a user's project may well have a `bot` or a `workers`."""

import os
import sys
from pathlib import Path


def main() -> None:
    _search_users_folders_last()
    from bot.cli.main import main

    main()


def _search_users_folders_last() -> None:
    """PYTHONPATH is meant for the user's test, so it must hide none of our modules or libraries.

    The variable stays as it is, for the test. Its folders stay on our path too, as we may be installed in them.
    """
    named = os.environ.get("PYTHONPATH")
    users = {Path(entry).resolve() for entry in named.split(os.pathsep)} if named else set()
    users.discard(Path(__file__).resolve().parent)
    sys.path.sort(key=lambda entry: Path(entry).resolve() in users)


if __name__ == "__main__":
    main()
