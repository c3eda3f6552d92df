"""The service as separate machines would run it, with a generated history and a planted culprit for each request."""

import random
import secrets
import subprocess
import tempfile
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TypeVar

from benchmarks.chaos_requests import RANGE, Planted, PlantedCommit, PlantedRelease
from benchmarks.chaos_surroundings import GitServer, engine_proxy, small_disk
from benchmarks.chaos_trials import RELEASES, SECRET, Trials
from benchmarks.cluster import cluster
from bot.service.embedded_redis import EmbeddedRedis
from demo.github.server import StandIn
from demo.history import History
from demo.service import Service, until
from workers.config.settings import Settings

T = TypeVar("T")

LEASE_SECONDS = 6

_DISK_MB = 128
_TAKE_SECONDS = 20


class Rig:
    def __init__(self, folder: Path, stack: ExitStack, workers: int, image: str) -> None:
        self.folder, self.trials = folder, Trials(folder, image)
        self.gpu_lock = Path(tempfile.gettempdir(), f"xla-bisect-{self.trials.gpu}.lock")
        stack.callback(self.gpu_lock.unlink, missing_ok=True)
        self.upstream, self.consumer = History(folder / "xla.git"), History(folder / "consumer.git")
        self.github = stack.enter_context(StandIn())
        self.git = stack.enter_context(GitServer(folder, lambda token: token in self.github.site.tokens))
        self.engine = stack.enter_context(engine_proxy())
        self.redis = stack.enter_context(EmbeddedRedis(folder / "redis"))
        self.machines = {f"worker-{number}": folder / f"worker-{number}" for number in range(workers)}
        self.own_disks = all(stack.enter_context(small_disk(disk, _DISK_MB)) for disk in self.machines.values())
        self.cluster = stack.enter_context(cluster(gpu_nodes=2))
        env = {"XLA_BISECT_REDIS_URL": self.redis.url, "DOCKER_HOST": self.engine.url}
        env |= self.trials.env | self.cluster.env
        self.service = Service(folder, self.github, self._config, 0, app=True, env=env, options=("--no-control",))
        self.planted: list[Planted] = []
        self.processes: dict[str, subprocess.Popen[bytes]] = {}

    @property
    def _config(self) -> dict[str, object]:
        common = {
            "url": f"{self.git.url}/consumer.git",
            "private": True,
            "upstream": self.upstream.path.as_uri(),
            "pin": {"file": "XLA_PIN", "pattern": "([0-9a-f]{40})"},
        }
        return {
            "repos": {name: common | own for name, own in self.trials.repos.items()},
            "limits": {"backoff_seconds": 1, "requests_per_hour": 10_000, "daily_builds": 100_000, "log_mb": 1},
            "worker": {"memory_gb": 0.0625},
            "service": {"lease_seconds": LEASE_SECONDS, "edit_seconds": 5, "public_pages": True},
        }

    @property
    def open_requests(self) -> list[Planted]:
        return [planted for planted in self.planted if planted.asked and not planted.finished]

    def soon(self, condition: Callable[[], T | None]) -> T | None:
        """The condition's first true value. None if it has none within a while, or before the work runs out."""
        found = None

        def is_over() -> bool:
            nonlocal found
            return bool((found := condition()) or not self.open_requests)

        with suppress(TimeoutError):
            until(is_over, _TAKE_SECONDS)
        return found or None

    def plant(self, count: int, dice: random.Random) -> None:
        """Each request has a stretch of upstream to itself, or a package, with one break in it."""
        breaks = [dice.randint(1, RANGE) for _ in range(count)]
        for number, culprit in enumerate(breaks):
            self.upstream.add("Repair", {"broken": None, "version": f"{number}"})
            for step in range(1, RANGE + 1):
                error = {"broken": f"xla/kernel.cc:3:5: error: 'Tile{number}' was not declared in this scope\n"}
                self.upstream.add("Change", {"version": f"{number}.{step}", **(error if step == culprit else {})})
        commits = self.upstream.write()
        for good in commits[:: RANGE + 1]:
            self.consumer.add("Pin XLA", {"XLA_PIN": good})
        settings = Settings.model_validate(self._config)
        for number, base in enumerate(self.consumer.write()):
            repo, own = list(settings.repos)[number % len(settings.repos)], commits[number * (RANGE + 1) :]
            if repo == RELEASES:
                release = PlantedRelease(f"{repo} toy{number}", repo, settings, f"toy{number}", breaks[number])
                release.publish(self.trials.wheels)
                self.planted.append(release)
            else:
                pull = self.github.add_repo(repo).open_pull(base, base)
                commit = PlantedCommit(f"{repo}#{pull.number}", self.github, pull, own[RANGE], own[breaks[number]])
                self.planted.append(commit)
                pull.head = self.new_head(commit)

    def new_head(self, planted: PlantedCommit) -> str:
        """Replaces the pull request's commit, which no ref leads to from then on."""
        ref, files = f"refs/pull/{self.planted.index(planted)}/head", {"XLA_PIN": planted.pin}
        return self.consumer.commit(f"Update the pin {secrets.token_hex(4)}", files, ref, planted.pull.base)

    def start(self, stack: ExitStack) -> None:
        """Whatever dies is started again, as systemd would."""
        stack.enter_context(self.service)
        self.processes = {"receiver": self.service.process}
        self.processes |= {role: self._spawn(role) for role in ("control", *self.machines)}
        stop = threading.Event()
        keeper = threading.Thread(target=self._keep_alive, args=(stop,))
        keeper.start()
        stack.callback(keeper.join)
        stack.callback(stop.set)

    def _keep_alive(self, stop: threading.Event) -> None:
        while not stop.wait(0.2):
            for role, process in self.processes.items():
                if process.poll() is not None:
                    self.processes[role] = self._spawn(role)

    def _spawn(self, role: str) -> subprocess.Popen[bytes]:
        if role in self.machines:
            return self.service.spawn("worker", "--state", str(self.machines[role]), env={SECRET: self.trials.secret})
        return self.service.spawn(*(("worker", "--control") if role == "control" else self.service.arguments))
