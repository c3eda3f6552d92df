"""The repositories of one request, on the control host."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit

from bot.check.examination import Examination
from bot.check.forecast import examining
from bot.record.history import CONSUMER, History, Subject, Via
from bot.record.request import Request
from workers.config.errors import OutageError, UserError
from workers.git.errors import DamagedMirrorError
from workers.git.mirror import open_source
from workers.git.repository import Repository
from workers.pins import NoPinError, Pin, Projects, find_pin, load_patches
from workers.pins.model import Link
from workers.trial import Patch


def is_private(request: Request, url: str) -> bool:
    """A token is only ever sent to the host of the repository that it is for."""
    settings = request.settings
    return settings.private and urlsplit(url).netloc == urlsplit(settings.url or settings.upstream).netloc


class Sources:
    def __init__(self, request: Request, history: History, state: Path, token: Callable[[], str | None]) -> None:
        self.request = request
        self.history = history
        self._state = state
        self._token = token
        self._fetched: set[str] = set()

    def open(self, url: str, *revisions: str | None) -> Repository:
        """Branches are fetched once for each job, since heads move."""
        wanted = [revision for revision in revisions if revision]
        if url in self._fetched and not wanted:
            return open_source(url, self._state, None)
        try:
            token = self._token() if is_private(self.request, url) else None
            repository = open_source(url, self._state, wanted, token, refresh=url not in self._fetched)
        except OutageError:
            repository = open_source(url, self._state, None)
            if not self._can_do_without_fetch(repository, wanted):
                raise
        self._fetched.add(url)
        return repository

    def _can_do_without_fetch(self, mirror: Repository, wanted: list[str]) -> bool:
        """Once the ends are fixed, newer commits matter only where a name such as HEAD is asked for."""
        with suppress(DamagedMirrorError):
            if self.history.ends and mirror.find("HEAD"):
                return all(
                    mirror.has_whole(each if mirror.find(each) == each else f"refs/tags/{each}") for each in wanted
                )
        return False

    @cached_property
    def xla(self) -> Repository:
        return self.open(self.history.ends.upstream if self.history.ends else self.request.settings.upstream)

    @cached_property
    def consumer(self) -> Repository:
        if (url := self.request.consumer) is None:
            raise UserError("There is no consumer to read; give --consumer.")
        return self.open(url, self.request.base, self.request.head)

    def repository(self, name: str, url: str) -> Repository:
        return self.consumer if name == CONSUMER else self.open(url)

    @cached_property
    def projects(self) -> Projects:
        return Projects(self.open, self.request.settings.via)

    def pin(self, tree: str, moved: Mapping[str, str] | None = None) -> Pin:
        """The pin of a consumer's commit, with some projects on the way `moved` to other commits."""
        return find_pin(self.consumer, tree, self.request.settings.pin, replace(self.projects, moved=moved or {}))

    def as_pinned(self, subject: Subject, tree: str, pin: Pin | None) -> Subject:
        """The subject with the patches and the projects of a pin, but its own XLA. The history keeps the patches."""
        if pin is None:
            return subject.but(patches=(), via=())

        def keys(of: Link | None) -> tuple[str, ...]:
            return tuple(map(self.history.keep, load_patches(self.consumer, tree, pin, self.projects, of)))

        via = (
            Via(**link.model_dump(include={"name", "project", "repository", "commit"}), patches=keys(link))
            for link in pin.through
        )
        return subject.but(patches=keys(None), via=tuple(via))

    def examining(self, trees: Sequence[str], old: str, new: str) -> AbstractContextManager[list[Examination]]:
        """Each of the consumer's trees, held against XLA from `old` to `new`, whatever it pins."""
        patches: dict[str, Sequence[Patch]] = dict.fromkeys(trees, ())
        for tree in trees:
            with suppress(NoPinError):
                patches[tree] = load_patches(self.consumer, tree, self.pin(tree), self.projects)
        return examining(self.consumer, patches, self.xla, old, new)
