"""The receiver's latency under a burst of `/bisect` deliveries, beside that of a route that does nothing.

Both routes are in one process and get the same bytes, while two trials each keep a core busy. The empty route goes
first, so that only the deliveries compete with the control worker's handling of them. A delivery counts as lost unless
the bot reacts to its comment at the stand-in GitHub.

Usage: python -m benchmarks.receiver [--deliveries 2000] [--connections 20] [--runs 3]
"""

import argparse
import multiprocessing
import selectors
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from bot.github.inbox import Inbox
from bot.queue.redis_fleet import RedisFleet
from bot.service.embedded_redis import embedded_url
from bot.web.app import create_app
from demo.github.deliveries import Delivery
from demo.github.server import StandIn
from demo.github.state import Thread
from demo.history import History
from demo.service import Service, until
from workers.config.loading import load_settings
from workers.config.settings import Settings
from workers.config.variables import SECRETS, read_variables, without

REPO = "acme/plugin"
TRIALS = 2
PATIENCE_SECONDS = 900


def app_with_empty_route() -> Starlette:
    async def nothing(_: Request) -> Response:
        return PlainTextResponse("Accepted.", 202)

    variables = read_variables()
    app = create_app(embedded_url(variables.state), load_settings(None), variables)
    app.routes.insert(0, Route("/nothing", nothing, methods=["POST"]))
    return app


def write_histories(folder: Path) -> tuple[str, str]:
    """The base and the head of a pin update."""
    upstream, consumer = History(folder / "xla.git"), History(folder / "consumer.git")
    for number in range(20):
        upstream.add(f"Change {number}", {"version": str(number)})
    xla = upstream.write()
    base = consumer.commit("Pin XLA", {"XLA_PIN": xla[0]})
    return base, consumer.commit("Update the pin", {"XLA_PIN": xla[-1]}, "refs/pull/1/head", base)


def config(folder: Path) -> dict[str, object]:
    repo = {
        "url": folder / "consumer.git",
        "upstream": folder / "xla.git",
        "pin": {"file": "XLA_PIN", "pattern": "([0-9a-f]{40})"},
        "executor": "local",
        "build": "while :; do :; done",
    }
    return {"repos": {REPO: repo}, "limits": {"requests_per_hour": 1_000_000}}


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def second_receiver(service: Service) -> Iterator[int]:
    """The service's own application on its Redis, with the empty route added."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = ["--factory", "--port", str(port), "--log-level", "warning"]
    command = [sys.executable, "-m", "uvicorn", "benchmarks.receiver:app_with_empty_route", *options]
    with subprocess.Popen(command, env=without(SECRETS) | service.variables) as process:
        try:
            until(lambda: listens(port))
            yield port
        finally:
            process.terminate()


def on_the_wire(path: str, delivery: Delivery, secret: str) -> bytes:
    body, headers = delivery.signed(secret)
    headers |= {"Host": "127.0.0.1", "Content-Length": str(len(body))}
    lines = [f"POST {path} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items()), "", ""]
    return "\r\n".join(lines).encode() + body


def fire(port: int, messages: list[bytes], connections: int) -> list[float]:
    """Milliseconds for each. Bare sockets and ready-made bytes keep the sender far cheaper than the receiver."""
    waiting, selector = messages[::-1], selectors.DefaultSelector()
    latencies: list[float] = []
    states: dict[socket.socket, tuple[float, bytearray]] = {}

    def send(connection: socket.socket) -> None:
        if waiting:
            states[connection] = (time.perf_counter(), bytearray())
            connection.sendall(waiting.pop())
        else:
            selector.unregister(connection)
            connection.close()

    for connection in [socket.create_connection(("127.0.0.1", port)) for _ in range(connections)]:
        selector.register(connection, selectors.EVENT_READ, connection)
        send(connection)
    while len(latencies) < len(messages):
        for ready, _ in selector.select():
            sent, reply = states[ready.data]
            reply += (part := ready.data.recv(4096))
            if not part or not b"HTTP/1.1 202".startswith(reply[:12]):
                raise ConnectionError(f"A delivery was not accepted: {bytes(reply)!r}")
            if reply.endswith(b"\r\n\r\nAccepted."):
                latencies.append(1000 * (time.perf_counter() - sent))
                send(ready.data)
    return latencies


def burst(github: StandIn, pull: Thread, port: int, count: int, connections: int) -> list[list[float]]:
    deliveries = [github.events.comment(pull, "/bisect") for _ in range(count)]
    loads = [[on_the_wire(path, one, github.secret) for one in deliveries] for path in ("/nothing", "/webhook")]
    # Another process, since the stand-in's threads would hold this one's interpreter lock.
    with multiprocessing.get_context("spawn").Pool(1) as sender:
        return [sender.apply(fire, (port, messages, connections)) for messages in loads]


def measure(folder: Path, count: int, connections: int) -> str:
    with (
        StandIn() as github,
        Service(folder, github, config(folder), TRIALS) as service,
        second_receiver(service) as port,
    ):
        fleet, inbox = RedisFleet(service.redis, Settings().service), Inbox(service.redis, Settings())
        pull = github.add_repo(REPO).open_pull(*write_histories(folder))
        github.send(github.events.comment(pull, "/bisect"))
        until(lambda: sum(bool(slot.trial) for slot in fleet.slots()) == TRIALS)
        empty, webhook = (statistics.quantiles(times, n=100) for times in burst(github, pull, port, count, connections))
        until(lambda: len(inbox) == 0, PATIENCE_SECONDS)
        lost = sum(not comment.reactions for comment in pull.comments if comment not in pull.bot_comments)
    figures = (empty[49], empty[98], webhook[49], webhook[98], webhook[98] / empty[98])
    return f"| {' | '.join(f'{figure:.1f}' for figure in figures)} | {lost} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--deliveries", type=int, default=2000)
    parser.add_argument("--connections", type=int, default=20)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    # The trials never end by themselves, so the service must be stopped on the way out.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print("| Empty route p50, ms | p99 | Webhook p50, ms | p99 | Ratio of p99s | Lost |\n" + "| --- " * 6 + "|")
    for _ in range(options.runs):
        with tempfile.TemporaryDirectory() as folder:
            print(measure(Path(folder), options.deliveries, options.connections), flush=True)


if __name__ == "__main__":
    main()
