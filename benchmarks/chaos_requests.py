"""The requests of the chaos benchmark, each with a planted answer."""

import zipfile
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from pathlib import Path

from redis import RedisError

from bot.coordinator.package_requests import about_package
from bot.queue.requests import RequestQueue
from bot.record.bisection import Bisection
from bot.record.request import Origin, Request
from demo.github.deliveries import Delivery
from demo.github.server import StandIn
from demo.github.state import Comment, Thread
from demo.service import Service, until
from workers.config.settings import Settings

VERDICT = "The culprit is"
RANGE = 6


@dataclass(eq=False)
class Planted(ABC):
    name: str
    asked: bool = field(default=False, init=False)
    accepted: bool = field(default=False, init=False)
    finished: bool = field(default=False, init=False)

    @abstractmethod
    def ask(self, service: Service) -> None: ...

    @abstractmethod
    def bisections(self, service: Service) -> list[Bisection]:
        """Newest first."""

    @abstractmethod
    def is_answered_by(self, bisection: Bisection) -> bool: ...

    @property
    def comments(self) -> list[Comment]:
        return []


@dataclass(eq=False)
class PlantedCommit(Planted):
    """`/bisect` on a pull request that moves the pin past the culprit."""

    github: StandIn
    pull: Thread
    pin: str
    culprit: str
    delivery: Delivery | None = None

    def ask(self, service: Service) -> None:
        self.delivery, self.asked = self.github.events.comment(self.pull, "/bisect"), True
        self.accepted = self.github.send(self.delivery) == HTTPStatus.ACCEPTED
        if not self.accepted:
            until(lambda: service.healthy)

    def bisections(self, service: Service) -> list[Bisection]:
        return service.store.on_thread(self.pull.repo.name, self.pull.number)

    def is_answered_by(self, bisection: Bisection) -> bool:
        return any(self.culprit in each.body.partition(VERDICT)[2].partition("\n")[0] for each in self.comments[-1:])

    @property
    def comments(self) -> list[Comment]:
        return self.pull.bot_comments


@dataclass(eq=False)
class PlantedRelease(Planted):
    """A triage of a package from 1.0 to 1.6, queued as `submit` does, since a comment needs uv in an image."""

    repo: str
    settings: Settings
    package: str
    first_bad: int
    id: str = ""

    def publish(self, folder: Path) -> None:
        for number in range(RANGE + 1):
            stem = f"{self.package}-1.{number}"
            files = {
                "METADATA": f"Metadata-Version: 2.1\nName: {self.package}\nVersion: 1.{number}\n",
                "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
                "RECORD": "",
            }
            with zipfile.ZipFile(folder / f"{stem}-py3-none-any.whl", "w") as wheel:
                wheel.writestr("toy.py", f"SUM = {4 if number < self.first_bad else 5}\n")
                for name, text in files.items():
                    wheel.writestr(f"{stem}.dist-info/{name}", text)

    def ask(self, service: Service) -> None:
        repo, limits, origin = self.settings.repos[self.repo], self.settings.limits, Origin(kind="submit")
        ends = Request(repo=self.repo, settings=repo, limits=limits, origin=origin, good="1.0", bad=f"1.{RANGE}")
        request = about_package(ends, self.package, builds=False, reads_xla=False)

        def submit() -> Bisection | None:
            with suppress(RedisError):
                return RequestQueue(service.redis).submit(request, self.name)
            return None

        self.id = until(submit).id
        self.asked = self.accepted = True

    def bisections(self, service: Service) -> list[Bisection]:
        return list(filter(None, [service.store.find(self.id)]))

    def is_answered_by(self, bisection: Bisection) -> bool:
        pair = bisection.triage.releases if bisection.triage else None
        planted = (f"1.{self.first_bad - 1}", f"1.{self.first_bad}")
        return bool(pair and pair.proven_on and (pair.good.version, pair.bad.version) == planted)
