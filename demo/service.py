"""The real service as a child process, for the demo, the benchmarks and the tests."""

import os
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, TypeVar

import psutil

from bot.service.embedded_redis import embedded_url
from bot.store.redis_store import RedisStore
from demo.github.server import StandIn
from workers.config.text import to_toml
from workers.queue.connection import connect

T = TypeVar("T")

ROOT = Path(__file__).resolve().parent.parent


def until(condition: Callable[[], T | None], seconds: float = 120) -> T:
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Still not true after {seconds} s")
        time.sleep(0.05)
    return result


class Service:
    """`xla-bisect serve --workers N` with its state in `folder`, wired to a stand-in GitHub."""

    def __init__(
        self,
        folder: Path,
        github: StandIn,
        config: Mapping[str, Any],
        workers: int = 1,
        app: bool = False,
        env: Mapping[str, str] | None = None,
        options: tuple[str, ...] = (),
    ) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.state, self.log = folder / "state", folder / "service.log"
        (folder / "xla-bisect.toml").write_text(to_toml(config))
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        github.site.webhook_url = f"{self.url}/webhook"
        places = {"XLA_BISECT_STATE": str(self.state), "XLA_BISECT_CONFIG": str(folder / "xla-bisect.toml")}
        self.variables = github.variables(app) | places | dict(env or {})
        self.redis = connect(self.variables.get("XLA_BISECT_REDIS_URL") or embedded_url(self.state))
        self.store = RedisStore(self.redis)
        self.arguments = ("serve", "--port", str(port), "--workers", str(workers), *options)
        self._started: list[subprocess.Popen[bytes]] = []

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def spawn(self, *arguments: str, env: Mapping[str, str] | None = None) -> subprocess.Popen[bytes]:
        """Another command of the same install, such as `worker`; it is stopped with the service."""
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("XLA_BISECT_")}
        variables = inherited | {"PYTHONPATH": str(ROOT)} | self.variables | dict(env or {})
        with self.log.open("ab") as log:
            command = [sys.executable, "-P", "-m", "bot", *arguments]
            self._started.append(subprocess.Popen(command, env=variables, stdout=log, stderr=log))
        return self._started[-1]

    def start(self) -> None:
        self.process = self.spawn(*self.arguments)
        until(lambda: self.healthy or self.process.poll() is not None)
        if self.process.poll() is not None:
            raise RuntimeError(f"The service ended:\n{self.log.read_text()}")

    def children(self, *ending: str) -> list[psutil.Process]:
        """The processes of `serve` whose command line ends so: ("worker",) or ("--control",)."""
        found = []
        for child in psutil.Process(self.process.pid).children():
            with suppress(psutil.Error):
                if tuple(child.cmdline()[-len(ending) :]) == ending:
                    found.append(child)
        return found

    def stop(self) -> None:
        for process in reversed(self._started):
            # The second signal stops a trial that the first would wait for.
            for stop in (signal.SIGTERM, signal.SIGINT):
                process.send_signal(stop)
            try:
                process.wait(60)
            except subprocess.TimeoutExpired:
                process.kill()
                raise
        self.redis.close()

    @property
    def healthy(self) -> bool:
        with (
            suppress(OSError),
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{self.url}/healthz", timeout=5),
        ):
            return True
        return False
