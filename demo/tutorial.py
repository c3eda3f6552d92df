"""Make the repositories that docs/tutorial.md works on: `python -m demo.tutorial FOLDER`."""

import sys
from pathlib import Path

from demo.history import git
from demo.plugin import generate


def main(folder: Path) -> None:
    if folder.exists():
        sys.exit(f"{folder} exists already; name a new folder.")
    update = generate(folder / "remotes")
    for remote in (update.upstream, update.consumer):
        git(folder, "clone", "--quiet", str(remote))
    git(folder / "plugin", "fetch", "--quiet", "origin", "refs/pull/1/head:pin-update")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
