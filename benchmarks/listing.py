"""How `xla-bisect list` and the front page slow down as bisections pile up.

Usage: python -m benchmarks.listing [--rounds 15]
"""

import argparse
import secrets
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import requests

from bot.record.bisection import Bisection
from bot.record.history import History, Line, Stretch, Subject
from bot.record.request import Origin, Request
from bot.record.verdict import Verdict
from bot.store.redis_store import RedisStore
from demo.github.server import StandIn
from demo.service import Service
from workers.config.settings import DEFAULT_UPSTREAM, Repo
from workers.config.variables import SECRETS, without
from workers.git.repository import Commit

FEW, MANY = 100, 10_000
RANGE_COMMITS = 50
PAGES_PER_ROUND = 20
TOKEN = secrets.token_hex(16)


def fill(store: RedisStore, count: int) -> None:
    commits = [Commit(sha=secrets.token_hex(20), title=f"Change {number}") for number in range(RANGE_COMMITS + 1)]
    stretches = [Stretch(start=0, setups=(Subject(xla=commits[0].sha),))]
    history = History(lines={"xla": Line(url=DEFAULT_UPSTREAM, commits=commits, stretches=stretches)})
    for number in range(count):
        request = Request(repo="acme/plugin", settings=Repo(), origin=Origin(kind="submit"))
        verdict, now = Verdict(kind="culprit", commit=commits[number % RANGE_COMMITS + 1]), time.time()
        name = secrets.token_hex(6)
        store.save(Bisection(id=name, request=request, created=now, finished=now, history=history, verdict=verdict))


@contextmanager
def service_with(count: int) -> Iterator[Service]:
    with (
        tempfile.TemporaryDirectory() as folder,
        StandIn() as github,
        Service(Path(folder), github, {}, workers=0, env={"XLA_BISECT_PAGE_TOKEN": TOKEN}) as service,
    ):
        fill(service.store, count)
        yield service


def list_command(service: Service) -> str:
    command, env = [sys.executable, "-m", "bot", "list"], without(SECRETS) | service.variables
    return subprocess.run(command, env=env, capture_output=True, text=True).stdout


def front_page(service: Service) -> str:
    return requests.get(service.url, headers={"Authorization": f"Bearer {TOKEN}"}, timeout=60).text


def milliseconds(read: Callable[[Service], str], service: Service) -> float:
    [newest] = service.store.recent(1)
    start = time.perf_counter()
    if newest.id not in read(service):
        sys.exit(f"{read.__name__} did not show the newest bisection.")
    return 1000 * (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    rounds = parser.parse_args().rounds
    with ExitStack() as stack:
        services = [stack.enter_context(service_with(count)) for count in (FEW, MANY)]
        print(f"| Median, ms | {FEW:,} stored | {MANY:,} stored | Ratio |\n| --- | --- | --- | --- |")
        for name, read, times in (("`list`", list_command, 1), ("Front page", front_page, PAGES_PER_ROUND)):
            # In turns, so that other load on the machine falls on both alike.
            pairs = [[milliseconds(read, service) for service in services] for _ in range(rounds * times)]
            few, many = map(statistics.median, zip(*pairs, strict=True))
            print(f"| {name} | {few:.1f} | {many:.1f} | {many / few:.2f} |", flush=True)


if __name__ == "__main__":
    main()
