"""Each process of one running service is killed, frozen or drained in the middle of a trial."""

import psutil
import pytest

from benchmarks.chaos_audit import containers_of, processes_of
from bot.queue.redis_fleet import RedisFleet
from tests.support.service import running_service, until
from tests.support.threaded import CULPRIT, SIZE, Gate, troubles
from tests.support.trials import Upstream, is_over, left_behind
from workers.config.settings import Service

LEASE_SECONDS = 5


class Scene:
    def __init__(self, service, github, upstream, gate):
        self.service, self.github, self.upstream, self.gate = service, github, upstream, gate
        self.fleet = RedisFleet(service.redis, Service())

    def ask(self, repo):
        until(lambda: any(not slot.draining for slot in self.fleet.slots()))
        self.issue, commits = self.github.add_repo(repo).open_issue(), self.upstream.commits
        assert self.github.send(self.github.events.comment(self.issue, f"/bisect {commits[0]}..{commits[-1]}")) == 202

    def hold_second_build(self):
        self.gate.close(free=1)
        self.ask("acme/local")
        until(lambda: len(self.gate.starts) == 2)

    @property
    def bisection(self):
        [bisection] = self.service.store.on_thread(self.issue.repo.name, self.issue.number)
        return bisection

    def ends_well(self):
        """Returns the trials that were no evidence."""
        self.gate.open()
        store = self.service.store
        until(lambda: not self.bisection.active and not store.unpublished() and not self.fleet.involved())
        [comment] = self.issue.bot_comments
        assert self.upstream.commits[CULPRIT] in comment.body.partition("The culprit is")[2].partition("\n")[0]
        until(lambda: not left_behind(self.service.state), 30)
        return troubles(self.bisection)

    @property
    def worker(self):
        [worker] = until(lambda: self.service.children("worker"))
        return worker


@pytest.fixture(scope="module")
def scene(tmp_path_factory, shared_github, shell_image):
    folder = tmp_path_factory.mktemp("signals")
    upstream, gate = Upstream(folder / "xla.git", SIZE, CULPRIT), Gate(folder / "gate")
    xla = {"url": upstream.path, "upstream": upstream.path}
    repos = {
        "acme/local": xla | {"executor": "local", "build": f"setsid sleep 600 &\n{gate.build}"},
        "acme/contained": xla | {"image": shell_image, "network": False, "build": "touch /cache/on; sleep 600"},
    }
    for name in repos:
        shared_github.add_repo(name)
    with running_service(folder, shared_github, repos, {"service": {"lease_seconds": LEASE_SECONDS}}) as service:
        yield Scene(service, shared_github, upstream, gate)
    assert left_behind(service.state) == []


def ended(*processes):
    return until(lambda: all(is_over(process.pid) for process in processes))


def test_the_control_worker_is_killed(scene):
    scene.hold_second_build()
    scene.service.children("--control")[0].kill()
    assert scene.ends_well() == [] and scene.gate.built_twice(scene.bisection) == []


def test_a_build_worker_is_killed(scene):
    scene.hold_second_build()
    build = processes_of(scene.service.state)
    scene.worker.kill()
    ended(*build)
    assert scene.ends_well() == ["lost"] and scene.gate.built_twice(scene.bisection) == [scene.gate.starts[1]]
    assert [slot.name for slot in scene.service.state.glob("slots/*")] == ["1"]


def test_sigterm_lets_a_worker_finish_its_trial(scene):
    scene.hold_second_build()
    (worker := scene.worker).terminate()
    until(lambda: any(slot.draining and slot.trial for slot in scene.fleet.slots()))
    scene.gate.open()
    ended(worker)
    scene.ends_well()
    assert scene.bisection.trials[1].built and scene.gate.built_twice(scene.bisection) == []


def test_a_frozen_workers_trial_runs_elsewhere_and_its_late_result_does_no_harm(scene):
    scene.hold_second_build()
    (frozen := scene.worker).suspend()
    try:
        scene.gate.open()
        other = scene.service.spawn("worker")
        until(lambda: not scene.bisection.active)
        before = scene.bisection
    finally:
        frozen.resume()
    until(lambda: f"Trial {before.trials[1].id} ended" in scene.service.log.read_text())
    assert "lost" in scene.ends_well() and scene.bisection == before
    other.terminate()
    assert other.wait() == 0


def test_serve_is_killed_and_started_again(scene):
    scene.hold_second_build()
    children = psutil.Process(scene.service.process.pid).children()
    scene.service.process.kill()
    scene.service.start()
    scene.ends_well()
    assert scene.bisection.trials[1].built
    ended(*children)


def test_a_killed_workers_container_is_removed_with_no_successor(scene):
    scene.ask("acme/contained")
    until(lambda: list(scene.service.state.glob("caches/*/on")))
    serve = psutil.Process(scene.service.process.pid)
    serve.suspend()
    try:
        scene.worker.kill()
        until(lambda: not containers_of([scene.service.state]), 60)
    finally:
        serve.resume()
    assert scene.service.cli("cancel", scene.bisection.id).returncode == 0
