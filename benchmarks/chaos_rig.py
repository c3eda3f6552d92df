"""The service as separate machines would run it, with a generated history and a planted culprit for each request."""

import random
import secrets
import subprocess
import threading
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from benchmarks.chaos_surroundings import GitServer, engine_proxy, small_disk
from bot.service.embedded_redis import EmbeddedRedis
from demo.github.deliveries import Delivery
from demo.github.server import StandIn
from demo.github.state import Thread
from demo.history import History
from demo.service import Service

LEASE_SECONDS = 6
VERDICT = "The culprit is"

_RANGE = 6
_DISK_MB = 128
_CHECK = 'if [ -e "$XLA_DIR/broken" ]; then cat "$XLA_DIR/broken"; exit 1; fi'
# A fault is a file that the next build takes. A commit that hangs twice counts as untestable, so none does.
_LOCAL_FAULTS = """
takes() { rm "$FAULTS/$1" 2>/dev/null; }
if mkdir "$FAULTS/built-$XLA_COMMIT" 2>/dev/null; then
  if takes hang; then sleep 600; fi
  if takes flood; then while :; do seq 10000; done; fi
fi
if takes children; then sleep 600 & setsid sleep 600 & fi
sleep 0.2
"""
_CONTAINER_FAULTS = """
if rm "$XLA_BISECT_CACHE/memory" 2>/dev/null; then dd if=/dev/zero of=/dev/null bs=500M count=1 || exit; fi
sleep 0.5
"""
_REPOS = ("acme/built", "acme/tested", "acme/built", "acme/contained", "acme/built")


@dataclass
class Planted:
    pull: Thread
    pin: str
    culprit: str
    delivery: Delivery | None = None
    accepted: bool = False

    @property
    def answered(self) -> bool:
        return any(VERDICT in comment.body for comment in self.pull.bot_comments)


class Rig:
    def __init__(self, folder: Path, stack: ExitStack, workers: int, image: str) -> None:
        self.folder, self.triggers = folder, folder / "faults"
        self.triggers.mkdir(parents=True)
        self.upstream, self.consumer = History(folder / "xla.git"), History(folder / "consumer.git")
        self.github = stack.enter_context(StandIn())
        self.git = stack.enter_context(GitServer(folder, lambda token: token in self.github.site.tokens))
        self.engine = stack.enter_context(engine_proxy())
        self.redis = stack.enter_context(EmbeddedRedis(folder / "redis"))
        self.machines = {f"worker-{number}": folder / f"worker-{number}" for number in range(workers)}
        self.own_disks = all(stack.enter_context(small_disk(disk, _DISK_MB)) for disk in self.machines.values())
        env = {"XLA_BISECT_REDIS_URL": self.redis.url, "DOCKER_HOST": self.engine.url}
        config, options = self._config(image), ("--no-control",)
        self.service = Service(folder, self.github, config, workers=0, app=True, env=env, options=options)
        self.planted: list[Planted] = []
        self.processes: dict[str, subprocess.Popen[bytes]] = {}

    def _config(self, image: str) -> dict[str, object]:
        common = {
            "url": f"{self.git.url}/consumer.git",
            "private": True,
            "upstream": self.upstream.path.as_uri(),
            "pin": {"file": "XLA_PIN", "pattern": "([0-9a-f]{40})"},
        }
        local = common | {"executor": "local", "variables": {"FAULTS": self.triggers}, "build_minutes": 0.1}
        return {
            "repos": {
                "acme/built": local | {"build": _LOCAL_FAULTS + _CHECK},
                "acme/tested": local | {"build": _LOCAL_FAULTS, "test": _CHECK},
                "acme/contained": common | {"image": image, "network": False, "build": _CONTAINER_FAULTS + _CHECK},
            },
            "limits": {"backoff_seconds": 1, "requests_per_hour": 10_000, "daily_builds": 100_000, "log_mb": 1},
            "worker": {"memory_gb": 0.0625},
            "service": {"lease_seconds": LEASE_SECONDS, "edit_seconds": 5},
        }

    def plant(self, count: int, dice: random.Random) -> None:
        """Each request has a stretch of upstream to itself, with one breaking commit in it."""
        breaks = [dice.randint(1, _RANGE) for _ in range(count)]
        for number, culprit in enumerate(breaks):
            self.upstream.add("Repair", {"broken": None, "version": f"{number}"})
            for step in range(1, _RANGE + 1):
                error = {"broken": f"xla/kernel.cc:3:5: error: 'Tile{number}' was not declared in this scope\n"}
                self.upstream.add("Change", {"version": f"{number}.{step}", **(error if step == culprit else {})})
        commits = self.upstream.write()
        for good in commits[:: _RANGE + 1]:
            self.consumer.add("Pin XLA", {"XLA_PIN": good})
        for number, base in enumerate(self.consumer.write()):
            start = number * (_RANGE + 1)
            pull = self.github.add_repo(_REPOS[number % len(_REPOS)]).open_pull(base, base)
            self.planted.append(Planted(pull, commits[start + _RANGE], commits[start + breaks[number]]))
            pull.head = self.new_head(self.planted[-1])

    def new_head(self, planted: Planted) -> str:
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
            return self.service.spawn("worker", "--state", str(self.machines[role]))
        return self.service.spawn(*(("worker", "--control") if role == "control" else self.service.arguments))
