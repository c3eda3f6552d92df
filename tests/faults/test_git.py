"""Fetches that break off, and mirrors and checkouts that are damaged, are made good without a person."""

import os
import shutil

import pytest

from benchmarks.chaos_audit import processes_of
from bot.coordinator import lifecycle
from bot.coordinator.prepare import prepare
from bot.record.request import Request
from bot.store.folder_store import FolderStore
from demo.history import History, git
from tests.support.service import until
from workers.config.settings import Limits, Repo
from workers.git.mirror import open_source


def garble(path):
    path.unlink()
    path.write_bytes(b"\xff" * 64)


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


@pytest.mark.parametrize("damage", [*MIRROR_DAMAGE, "missing pin"])
@pytest.mark.slow
def test_the_history_is_read_through_a_damaged_mirror(tmp_path, upstream, damage):
    consumer, store = History(tmp_path / "consumer.git"), FolderStore(tmp_path)
    base, head = (consumer.commit("Pin", {"XLA_PIN": upstream.commits[position]}) for position in (0, 2))
    pin = {"file": "XLA_PIN", "pattern": r"(\w{40})"}
    settings = Repo(url=consumer.path.as_uri(), upstream=upstream.path.as_uri(), pin=pin, build="true")

    def read():
        request = Request(settings=settings, base=base, head=head, limits=Limits(backoff_seconds=0))
        name = lifecycle.submit(store, request).id
        prepare(store, name, tmp_path, lambda: None)
        return store.load(name).history

    sound, blob = read(), git(consumer.path, "rev-parse", "main:XLA_PIN")
    MIRROR_DAMAGE.get(damage, each(f"mirrors/*.git/objects/{blob[:2]}/{blob[2:]}", os.unlink))(tmp_path)
    assert read() == sound and sound.ends.bad == upstream.commits[2]


def test_a_fetch_cut_short_is_no_evidence_and_the_next_one_works(trials, git_server):
    trials.url, git_server.packs_to_cut = f"{git_server.url}/xla.git", 1
    trouble = trials.run("true").trouble
    assert trouble.kind == "infrastructure" and "Cannot fetch" in trouble.reason
    assert trials.output("cat version") == ["0"]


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
