"""One slot and a tiny upstream, for running single trials in the test's own process."""

import gzip
import itertools
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psutil
import pytest

from benchmarks.chaos_audit import containers_of, processes_of
from benchmarks.chaos_surroundings import GitServer, engine_proxy, small_disk
from demo.history import History
from tests.support.images import require
from workers.config.settings import Worker
from workers.host.slot import open_slot
from workers.run.runner import TrialRun
from workers.trial import Recipe, Source, TrialSpec

ERROR = "xla/kernel.cc:3:5: error: 'Tile' was not declared in this scope"
CHECK = 'if [ -e "$XLA_DIR/broken" ]; then cat "$XLA_DIR/broken"; exit 1; fi'


class Upstream(History):
    """Commit N writes N to `version`, and the one at `culprit` adds `broken`."""

    def __init__(self, path, size=2, culprit=None):
        super().__init__(path)
        self.add("Change 0", {"version": "0\n", "lib/stable.h": "stable\n", ".gitignore": "*.o\n"})
        for number in range(1, size + 1):
            self.add(f"Change {number}", {"version": f"{number}\n"} | ({"broken": ERROR} if number == culprit else {}))
        self.commits = self.write()


class Trials:
    def __init__(self, slot, upstream):
        self.slot, self.upstream, self.url = slot, upstream, str(upstream.path)
        self.token, self.stored = None, {}
        self._numbers = itertools.count(1)

    def prepare(self, build, at=0, *, private=False, **fields):
        """`fields` are the recipe's and the spec's. With an `image`, the trial runs in containers."""
        recipe = {name: fields.pop(name) for name in Recipe.model_fields if name in fields}
        recipe = Recipe(**{"build": build, "executor": "docker" if "image" in recipe else "local"} | recipe)
        name, commit = f"trial-{next(self._numbers)}", self.upstream.commits[at] if isinstance(at, int) else at
        xla = Source(url=self.url, commit=commit, private=private)
        spec = TrialSpec(**{"id": name, "bisection": "test", "xla": xla, "recipe": recipe, "build_key": name} | fields)
        self.last = TrialRun(spec, self.slot, self.stored.get, lambda: self.token)
        return self.last

    def run(self, *args, **fields):
        return self.prepare(*args, **fields).run()

    def output(self, *args, **fields):
        """The lines that a trial printed, which must pass."""
        result = self.run(*args, **fields)
        assert result.trouble is None and not (result.build and result.build.exit_code), self.log
        return [line for line in self.log.splitlines() if not line.startswith("[")]

    @contextmanager
    def running(self, *args, **fields):
        """Yields the future result."""
        run = self.prepare(*args, **fields)
        with ThreadPoolExecutor() as pool:
            try:
                yield pool.submit(run.run)
            finally:
                run.cancelled.set()

    @property
    def log(self):
        return gzip.decompress(self.last.log.compressed()).decode()

    @property
    def checkout(self):
        return self.slot.workspace.checkouts["xla"].folder


def is_over(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def left_behind(state):
    return [*processes_of(state), *containers_of([state])]


@contextmanager
def open_trials(state, upstream, gpus=(), **settings):
    with open_slot(state, Worker(**settings), list(gpus)) as slot:
        yield Trials(slot, upstream)


@pytest.fixture
def upstream(tmp_path):
    return Upstream(tmp_path / "xla.git")


@pytest.fixture
def trials(tmp_path, upstream):
    with open_trials(tmp_path / "state", upstream) as trials:
        yield trials


@pytest.fixture
def git_server(tmp_path):
    with GitServer(tmp_path) as server:
        yield server


@pytest.fixture
def engine(docker_client, monkeypatch):
    """A proxy through which everything in the test reaches Docker."""
    with engine_proxy() as proxy:
        monkeypatch.setenv("DOCKER_HOST", proxy.url)
        yield proxy


@pytest.fixture
def own_disk(tmp_path):
    with small_disk(tmp_path / "disk", 80) as mounted:
        require(mounted, "this user may not mount a tmpfs")
        yield tmp_path / "disk"
