"""Whoever reads a damaged mirror gets the right answer or is told to try again, and never a wrong one."""

import random
import re
import shutil

import pytest

from demo.history import git
from tests.support.damage import HARMS, mirrored
from workers.config.errors import UnavailableError, UserError
from workers.git.errors import DamagedMirrorError, GitError
from workers.git.mirror import open_source
from workers.git.repository import Repository
from workers.git.snapshot import Snapshot


def read_blob(repository, commit):
    with repository.blob_reader() as read:
        return read(Snapshot(repository, commit).entries["lib/stable.h"].object_id)


READERS = {
    "one file": lambda repository, commit: repository.read(commit, "lib/stable.h"),
    "snapshot": lambda repository, commit: Snapshot(repository, commit).read("lib/stable.h"),
    "blob": read_blob,
    "search": lambda repository, commit: repository.grep(commit, ["stable"]),
    "stream": lambda repository, commit: b"".join(repository.stream("log", "-p", commit)),
}


@pytest.mark.parametrize("victim", ["lib/stable.h", "lib"])
@pytest.mark.parametrize("harm", HARMS)
@pytest.mark.parametrize("reader", READERS)
def test_whoever_meets_damage_is_told_so_and_the_next_try_is_right(tmp_path, upstream, reader, harm, victim):
    def read():
        commit = upstream.commits[-1]
        return READERS[reader](open_source(upstream.path.as_uri(), tmp_path, [commit]), commit)

    sound = read()
    HARMS[harm](mirrored(tmp_path, git(upstream.path, "rev-parse", f"main:{victim}")))
    with pytest.raises(DamagedMirrorError):
        read()
    assert read() == sound and "stable" in str(sound)


@pytest.mark.parametrize("reader", ["one file", "snapshot", "blob"])
def test_a_file_that_a_users_clone_lacks_is_not_taken_for_absent(upstream, reader):
    blob = git(upstream.path, "rev-parse", "main:lib/stable.h")
    (upstream.path / "objects" / blob[:2] / blob[2:]).unlink()
    with pytest.raises(UserError, match="use a complete clone") as raised:
        READERS[reader](Repository.open(upstream.path), "main")
    assert not isinstance(raised.value, UnavailableError) and upstream.path.exists()


@pytest.mark.parametrize("path", ["nothing", "lib", "lib/", "version/below", "", "../version", "/usr/include/a.h"])
def test_what_is_no_file_is_absent_and_no_damage(tmp_path, upstream, path):
    assert open_source(upstream.path.as_uri(), tmp_path).read("main", path) is None


def packed_mirror(upstream, state):
    folder = open_source(upstream.path.as_uri(), state).git_dir
    git(folder, "repack", "-adq")
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["pack", "idx"])
def test_a_flipped_bit_in_a_pack_costs_one_try_at_most(tmp_path, upstream, suffix):
    def read():
        mirror = open_source(upstream.path.as_uri(), tmp_path / "state", upstream.commits[-1:])
        return [reader(mirror, mirror.resolve(commit)) for reader in READERS.values() for commit in upstream.commits]

    [path] = packed_mirror(upstream, tmp_path / "state").glob(f"objects/pack/*.{suffix}")
    shutil.copytree(tmp_path / "state", tmp_path / "sound")
    sound, content, noticed = read(), path.read_bytes(), 0
    # An index starts with a table of 1,032 bytes, of which so few objects use little.
    for place in random.Random(0).sample(range(1032 if suffix == "idx" else 0, len(content)), 20):
        path.unlink()
        path.write_bytes(content[:place] + bytes([content[place] ^ 16]) + content[place + 1 :])
        try:
            assert read() == sound, place
        except DamagedMirrorError:
            noticed += 1
            assert read() == sound, place
        shutil.rmtree(tmp_path / "state")
        shutil.copytree(tmp_path / "sound", tmp_path / "state")
    assert noticed


def test_complaints_that_would_fill_a_pipe_hang_no_reader(tmp_path, upstream):
    for number in range(600):
        upstream.add("More", {"version": f"{number}\n"})
    head = upstream.write()[-1]
    folder = packed_mirror(upstream, tmp_path)
    for kind in ("pack", "idx"):
        (folder / f"objects/pack/pack-{'0' * 40}.{kind}").write_bytes(b"\xff" * 2000)
    mirror = open_source(upstream.path.as_uri(), tmp_path, None)
    with pytest.raises(DamagedMirrorError):
        READERS["stream"](mirror, head)


@pytest.mark.parametrize("is_being_fetched", [False, True])
@pytest.mark.parametrize("reader", [*READERS.values(), Repository.find], ids=[*READERS, "commit"])
def test_a_mirror_that_another_process_replaces_is_not_read_as_empty(tmp_path, upstream, reader, is_being_fetched):
    mirror = open_source(upstream.path.as_uri(), tmp_path)
    shutil.rmtree(mirror.git_dir)
    if is_being_fetched:
        Repository(mirror.git_dir).create()
    with pytest.raises(DamagedMirrorError):
        reader(mirror, upstream.commits[-1])
    assert mirror.git_dir.exists() == is_being_fetched


def test_a_wrong_hash_is_the_users_error_and_leaves_the_mirror(tmp_path, upstream):
    mirror = open_source(upstream.path.as_uri(), tmp_path, ["ab" * 20])
    with pytest.raises(UserError, match="check the hash"):
        mirror.resolve("ab" * 20)
    assert mirror.resolve("main") == upstream.commits[-1]


@pytest.fixture
def checks(monkeypatch, tmp_path):
    """Returns the depth of each `git fsck` so far, from git's own trace."""
    monkeypatch.setenv("GIT_TRACE", str(trace := tmp_path / "trace"))
    return lambda: re.findall(r"built-in: git fsck .*--(full|connectivity-only)", trace.read_text())


def test_mistakes_and_a_host_that_refuses_cost_no_reading_of_every_file(tmp_path, upstream, git_server, checks):
    mirror = open_source(url := f"{git_server.url}/xla.git", tmp_path)
    for mistake in ("main@{u}", "ab" * 20, "cd" * 20, git(upstream.path, "rev-parse", "main:lib")):
        with pytest.raises(UserError, match="is not a commit"):
            mirror.resolve(mistake)
    assert checks() == ["connectivity-only"]
    git_server.outage = 403
    with pytest.raises(UnavailableError, match="403"):
        open_source(url, tmp_path)
    assert "full" not in checks()


@pytest.mark.parametrize("is_packed", [False, True])
def test_a_flaw_in_the_history_itself_is_no_damage(tmp_path, upstream, is_packed, checks):
    who, tree = "A <a@example.com> 1700000000 +99999", git(upstream.path, "rev-parse", "main^{tree}")
    (tmp_path / "commit").write_text(f"tree {tree}\nauthor {who}\ncommitter {who}\n\nOdd time zone\n")
    odd = git(upstream.path, "hash-object", "-w", "--literally", "-t", "commit", str(tmp_path / "commit"))
    git(upstream.path, "branch", "odd", odd)
    if is_packed:
        packed_mirror(upstream, tmp_path)
    mirror = open_source(upstream.path.as_uri(), tmp_path)
    with pytest.raises(GitError):
        mirror.run("log", "nothing")
    assert checks() == ["full"] and mirror.resolve("odd") == odd
