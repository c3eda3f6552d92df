"""Fetches that break off, and mirrors and checkouts that are damaged, are made good without a person."""

import random
import shutil

import pytest

from benchmarks.chaos_audit import processes_of
from bot.coordinator import lifecycle
from bot.coordinator.prepare import prepare
from bot.history.pin_updates import updates
from bot.history.sources import Sources
from bot.record.history import History as ReadHistory
from bot.record.request import Request
from bot.store.folder_store import FolderStore
from demo.history import History, git
from tests.support.damage import HARMS, garble, mirrored
from tests.support.service import until
from workers.config.errors import OutageError
from workers.config.settings import Limits, Repo
from workers.git.errors import DamagedMirrorError
from workers.git.mirror import open_source
from workers.trial import Patch


def each(pattern, action):
    def damage(folder):
        paths = list(folder.glob(pattern))
        assert paths
        for path in paths:
            action(path)

    return damage


MIRROR_DAMAGE = {
    "garbled objects": each("mirrors/*.git/objects/??/*", garble),
    "missing objects": each("mirrors/*.git/objects/??", shutil.rmtree),
    "garbled HEAD": each("mirrors/*.git/HEAD", garble),
    "garbled config": each("mirrors/*.git/config", garble),
    "garbled branch": each("mirrors/*.git/refs/heads/main", garble),
    "stale lock": each("mirrors/*.git/refs/heads", lambda folder: (folder / "main.lock").touch()),
}
CHECKOUT_DAMAGE = {
    "garbled index": each("slots/1/workspaces/*/git/xla/index", garble),
    "stale index lock": each("slots/1/workspaces/*/git/xla", lambda folder: (folder / "index.lock").touch()),
    "missing metadata": each("slots/1/workspaces/*/git", shutil.rmtree),
    "garbled conditions": each("slots/1/workspaces/*/conditions", garble),
    "garbled file": each("slots/1/workspaces/*/xla/lib/stable.h", garble),
}


@pytest.mark.parametrize("damage", MIRROR_DAMAGE | CHECKOUT_DAMAGE)
@pytest.mark.slow
def test_the_trial_after_damage_builds_the_right_files(trials, damage):
    trials.url = trials.upstream.path.as_uri()
    trials.output("true")
    (MIRROR_DAMAGE | CHECKOUT_DAMAGE)[damage](trials.slot.state)
    newer = trials.upstream.commit("Newer", {"version": "3\n"})
    assert trials.output("cat version lib/stable.h", at=2) == ["2", "stable"]
    assert trials.output("cat version lib/stable.h", at=newer) == ["3", "stable"]


@pytest.mark.parametrize("harm", HARMS)
def test_a_damaged_file_under_a_patch_is_no_fault_of_the_patch(trials, harm):
    trials.url = trials.upstream.path.as_uri()
    trials.output("true")
    HARMS[harm](mirrored(trials.slot.state, git(trials.upstream.path, "rev-parse", "main:lib/stable.h")))
    patch = Patch(name="p", content=b"--- a/lib/stable.h\n+++ b/lib/stable.h\n@@ -1 +1 @@\n-stable\n+patched\n")
    assert trials.output("cat lib/stable.h", patches=(patch,)) == ["patched"]


class Update:
    """A pull request that moves the pin, read through mirrors in `state`."""

    def __init__(self, state, upstream):
        self.state, self.consumer = state, History(state / "consumer.git")
        self.base, self.head = (self.consumer.commit("Pin", {"XLA_PIN": upstream.commits[at]}) for at in (0, 2))
        urls = {"url": self.consumer.path.as_uri(), "upstream": upstream.path.as_uri()}
        self.settings = Repo(**urls, pin={"file": "XLA_PIN", "pattern": r"(\w{40})"}, build="true")

    def read(self):
        store = FolderStore(self.state)
        request = Request(settings=self.settings, base=self.base, head=self.head, limits=Limits(backoff_seconds=0))
        bisection = lifecycle.submit(store, request)
        prepare(store, bisection.id, self.state, lambda: None)
        return store.load(bisection.id).history.model_dump(exclude={"retry_at"})


@pytest.mark.parametrize("damage", MIRROR_DAMAGE)
@pytest.mark.slow
def test_the_history_is_read_through_a_damaged_mirror(tmp_path, upstream, damage):
    update = Update(tmp_path, upstream)
    sound = update.read()
    MIRROR_DAMAGE[damage](tmp_path)
    assert update.read() == sound and sound["ends"]["bad"] == upstream.commits[2]


@pytest.mark.parametrize("harm", HARMS)
@pytest.mark.slow
def test_no_single_damaged_object_changes_the_history(tmp_path, upstream, harm):
    update = Update(tmp_path, upstream)
    sound = update.read()
    objects = sorted(tmp_path.glob("mirrors/*.git/objects/??/*"))
    assert sound["problems"] == {} and len(objects) == 18
    shutil.copytree(tmp_path / "mirrors", tmp_path / "sound")
    for path in objects:
        HARMS[harm](path)
        assert update.read() == sound, path
        shutil.rmtree(tmp_path / "mirrors")
        shutil.copytree(tmp_path / "sound", tmp_path / "mirrors")


def test_damage_in_an_old_pin_is_not_skipped_as_a_pin_that_cannot_be_read(tmp_path, upstream):
    update = Update(tmp_path, upstream)
    update.consumer.commit("Pin", {"XLA_PIN": upstream.commits[1]})

    def earlier_pins():
        sources = Sources(Request(settings=update.settings), ReadHistory(), tmp_path, lambda: None)
        return [pin.commit for _, _, pin in updates(sources, git(update.consumer.path, "rev-parse", "main"))]

    assert earlier_pins() == [upstream.commits[2], upstream.commits[0]]
    garble(mirrored(tmp_path, git(update.consumer.path, "rev-parse", f"{update.base}:XLA_PIN")))
    with pytest.raises(DamagedMirrorError):
        earlier_pins()
    assert earlier_pins() == [upstream.commits[2], upstream.commits[0]]


def test_in_an_outage_a_mirrored_tag_is_read_and_a_branch_is_waited_for(tmp_path, upstream, git_server):
    git(upstream.path, "tag", "v1", upstream.commits[1])
    update, url = Update(tmp_path, upstream), f"{git_server.url}/xla.git"
    history = ReadHistory.model_validate(update.read())
    open_source(url, tmp_path)
    git_server.outage = 503
    sources = Sources(Request(settings=update.settings), history, tmp_path, lambda: None)
    assert sources.open(url, "v1").resolve("v1") == upstream.commits[1]
    with pytest.raises(OutageError):
        sources.open(url, "main")


def test_a_fetch_cut_short_is_no_evidence_and_the_next_one_works(trials, git_server):
    trials.url, git_server.packs_to_cut = f"{git_server.url}/xla.git", 1
    trouble = trials.run("true").trouble
    assert trouble.kind == "infrastructure" and "Cannot fetch" in trouble.reason
    assert trials.output("cat version") == ["0"]


def test_a_commit_whose_files_never_arrived_is_fetched_again(trials, git_server):
    trials.url = f"{git_server.url}/xla.git"
    trials.output("true")
    files = {"version": "pull\n", "large": random.Random(0).randbytes(1 << 19)}
    head, git_server.packs_to_cut = trials.upstream.commit("Pull", files, "refs/pull/1/head"), 1
    assert trials.run("true", at=head).trouble.kind == "infrastructure"
    assert mirrored(trials.slot.state, head).exists()
    assert trials.output("cat version", at=head) == ["pull"]


def test_a_sound_mirror_outlasts_a_failed_fetch(trials, git_server):
    trials.url = f"{git_server.url}/xla.git"
    trials.output("true")
    newer, git_server.packs_to_cut = trials.upstream.commit("Newer"), 1
    assert trials.run("true", at=newer).trouble.kind == "infrastructure"
    git_server.admits = lambda token: False
    assert trials.output("cat version", at=1) == ["1"]


def test_a_mirror_follows_the_default_branch(upstream, tmp_path):
    for _ in range(3):
        head = upstream.commit("Newer")
        assert open_source(upstream.path.as_uri(), tmp_path).resolve("HEAD") == head
        assert open_source(upstream.path.as_uri(), tmp_path).resolve("HEAD") == head


def test_a_cancelled_trial_stops_its_fetch(trials, git_server):
    trials.url = f"{git_server.url}/xla.git"
    git_server.flowing.clear()
    with trials.running("true") as future:
        until(git_server.transferring.is_set)
    assert future.result().trouble.kind == "cancelled" and processes_of(trials.slot.state) == []


def test_a_commit_that_a_force_push_dropped_can_still_be_built(trials):
    upstream, ref = trials.upstream, "refs/pull/1/head"
    trials.url = upstream.path.as_uri()
    dropped = upstream.commit("First try", {"version": "first\n"}, ref, upstream.commits[0])
    trials.output("true", at=dropped)
    pushed = upstream.commit("Second try", {"version": "second\n"}, ref, upstream.commits[0])
    git(upstream.path, "gc", "--prune=now")
    assert trials.output("cat version", at=pushed) == ["second"]
    assert trials.output("cat version", at=dropped) == ["first"]


def test_a_commit_that_is_gone_everywhere_is_named(trials):
    trials.url = trials.upstream.path.as_uri()
    trouble = trials.run("true", at="ab" * 20).trouble
    assert trouble.kind == "infrastructure" and "ababababab is no longer in" in trouble.reason
