"""A state folder that the user has files in, under the very names that ours have."""

import os

import pytest

from bot.service.embedded_redis import EmbeddedRedis
from bot.store.folder_store import FolderStore
from tests.support.trials import open_trials
from workers.config.errors import UserError
from workers.host import disk_space
from workers.host.slot import free_slots
from workers.system.folders import remove_tree

HASH = "0123456789abcdef"
USERS_FILES = (
    "results/model.ckpt", f"results/{HASH * 2}.json", "logs/train.log", "logs/run-1.log.gz", "kept/best-1.zip",
    "caches/tokens/part", f"caches/{HASH}/part", "caches/old.discarded/part", "images/cat.png",
    f"images/{HASH * 2}.sif", "slots/1/name", "slots/1/step.log", f"slots/1/workspaces/{HASH}.discarded/a",
    "slots/monday/name", "unfinished/thesis", "unfinished/thesis.lock", "bisections/notes.json", "sizes.json",
    "redis/server.log",
)  # fmt: skip


@pytest.fixture
def state(tmp_path):
    """Fails the test if it has lost or changed one of the user's files."""
    files = [tmp_path / "state" / name for name in USERS_FILES]
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("{}")
    for path in (tmp_path / "state").rglob("*"):
        os.utime(path, (0, 0))
    yield tmp_path / "state"
    assert [file for file in files if not file.exists() or file.read_text() != "{}"] == []


def test_a_run_under_the_lowest_caps_deletes_none_of_them(state, upstream):
    with open_trials(state, upstream, state_gb=1e-9, cache_gb=1e-9) as trials:
        trials.output('echo ours > "$XLA_BISECT_CACHE/entry"')
        assert not (trials.slot.workspace.cache / "entry").exists()
    assert [slot.name for slot in free_slots(state)] == ["2"]


def test_a_full_disk_costs_none_of_them(state, upstream, monkeypatch):
    with open_trials(state, upstream) as trials:
        trials.output("true")
        monkeypatch.setattr(disk_space, "is_full", lambda slot: True)
        monkeypatch.setattr(disk_space, "_WORTHWHILE_BYTES", 0)
        disk_space.make_room(trials.slot)
        assert not trials.slot.workspace.root.exists()


def test_they_do_not_expire(state, bench):
    bench.xla(1)
    name = bench.run().bisection.id
    assert [summary.id for summary in FolderStore(state).recent(10)] == [name]


def test_they_do_not_count_towards_the_cap(state, upstream):
    (state / "results/large.ckpt").write_bytes(os.urandom(4 << 20))
    with open_trials(state, upstream, state_gb=2 / 1024) as trials:
        trials.output("true", trust="fork:a/b")
        earlier = trials.slot.workspace.root
        trials.output("true")
    assert earlier.exists()


def test_redis_does_not_move_into_the_users_folder(state):
    with pytest.raises(UserError, match="choose another XLA_BISECT_STATE"):
        EmbeddedRedis(state).start()


def test_removing_a_locked_tree_leaves_a_linked_file_as_it_was(tmp_path):
    users, locked = tmp_path / "model.ckpt", tmp_path / "tree" / "locked"
    users.touch(0o400)
    locked.mkdir(parents=True)
    (locked / "link").hardlink_to(users)
    locked.chmod(0)
    remove_tree(locked.parent)
    assert not locked.parent.exists() and users.stat().st_mode & 0o777 == 0o400
