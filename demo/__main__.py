"""A signed `/bisect` delivery to the real service, and the comment that comes of it."""

import sys
import tempfile
import time
from pathlib import Path

from demo.github.server import StandIn
from demo.plugin import COMMITS, generate
from demo.service import Service, until

REPO = "example/plugin"


def main() -> int:
    started = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="xla-bisect-demo-") as folder, StandIn() as github:
        update = generate(Path(folder))
        print(f"A pull request moves a plugin's XLA pin over {COMMITS} commits, and the plugin no longer compiles.")
        pull = github.add_repo(REPO).open_pull(update.base, update.head)
        repo = {"url": update.consumer, "upstream": update.upstream, "build": "make", "executor": "local"}
        with Service(Path(folder), github, {"repos": {REPO: repo}}) as service:
            print(f"The service is up at {service.url}. A maintainer comments /bisect ...", flush=True)
            github.send(github.events.comment(pull, "/bisect"))
            until(
                lambda: service.store.recent(1) and not service.store.active_ids() and not service.store.unpublished()
            )
        [comment] = pull.bot_comments
    print(f"\nThe comment that GitHub's stand-in received:\n\n{comment.body}\n")
    found = update.culprit in comment.body.partition("The culprit is")[2].partition("\n")[0]
    outcome = "That is the planted commit" if found else f"That is NOT the planted commit, {update.culprit}"
    print(f"{outcome}. It took {time.monotonic() - started:.0f} s.")
    return 0 if found else 1


sys.exit(main())
