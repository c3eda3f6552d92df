"""How soon a live `/bisect` is answered while more missed deliveries wait than the hour's quota allows for.

python -m benchmarks.backlog --missed 8000 --quota 5000
"""

import argparse
import tempfile
import time
from pathlib import Path

from demo.github.deliveries import Attempt, Delivery
from demo.github.faults import Quota
from demo.github.server import StandIn
from demo.history import History
from demo.service import Service, until

NAME = "acme/plugin"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--missed", type=int, default=8000, help="comments, each of which must be fetched")
    parser.add_argument("--quota", type=int, default=5000)
    parser.add_argument("--seconds", type=float, default=360, help="how long to go on sending commands")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, StandIn() as github:
        xla = History(Path(folder, "xla.git")).add("Good").add("Bad")
        good, bad = xla.write()
        repo, github.quota = github.add_repo(NAME), Quota(options.quota)
        chat = github.events.comment(repo.open_issue(), "Looks good").payload
        github.site.attempts += [Attempt(Delivery("issue_comment", chat), 502) for _ in range(options.missed)]
        settings = {"url": xla.path, "upstream": xla.path, "executor": "local", "build": "true"}
        waits, end = [], time.monotonic() + options.seconds
        with Service(Path(folder, "service"), github, {"repos": {NAME: settings}}, workers=0):
            while time.monotonic() < end:
                issue, sent = repo.open_issue(), time.monotonic()
                github.send(github.events.comment(issue, f"/bisect {good}..{bad}"))
                until(lambda: issue.bot_comments)  # noqa: B023 - it is called at once
                waits.append(time.monotonic() - sent)
                time.sleep(options.seconds / 20)
        fetched = [call.path for call, _ in github.exchanges if "/deliveries/" in call.path]
    print(f"{len(waits)} live commands were answered in {min(waits):.1f} to {max(waits):.1f} s")
    print(f"{len(fetched):,} deliveries fetched, {len(fetched) - len(set(fetched))} of them twice")
    print(f"{github.quota.used:,} of {options.quota:,} calls used")


if __name__ == "__main__":
    main()
