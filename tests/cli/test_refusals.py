"""Bad input exits 2 with one line that names the cause and the remedy."""

import hashlib
import itertools
import subprocess

import pytest

from demo.history import History, git
from tests.support.bisecting import Bench, workspace
from tests.support.cli import refusal


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("world"))
    commits = bench.xla(4)
    xla = History(bench.upstream)
    (bench.folder / "full-disk.log").write_text("cp: write error: No space left on device")
    bench.pull({"WORKSPACE": workspace(commits[1])}, {"README": "text"})
    History(bench.consumer).commit("No pin", {"WORKSPACE": None}, "refs/heads/unpinned", "refs/heads/main")
    return {
        "xla": bench.upstream,
        "consumer": bench.consumer,
        "old": commits[0],
        "new": commits[4],
        "side": xla.commit("Side", ref="refs/heads/side", parent=commits[1]),
        "orphan": xla.commit("Orphan", ref="refs/heads/orphan"),
        "ambiguous": ambiguous_prefix(bench.upstream),
        "folder": bench.folder,
    }


def ambiguous_prefix(repository):
    tree, seen = git(repository, "rev-parse", "HEAD^{tree}"), {}
    for number in itertools.count():
        who = "A <a@example.com> 1 +0000"
        body = f"tree {tree}\nauthor {who}\ncommitter {who}\n\n{number}\n".encode()
        prefix = hashlib.sha1(b"commit %d\0%s" % (len(body), body)).hexdigest()[:4]
        if prefix in seen:
            for twin in (body, seen[prefix]):
                command = ["git", "-C", repository, "hash-object", "-t", "commit", "-w", "--stdin"]
                subprocess.run(command, input=twin, check=True, capture_output=True)
            return prefix
        seen[prefix] = body
    return None


RUN = "run --upstream {xla} --build true"
RANGE = RUN + " --good {old} --bad {new}"
CASES = [
    (RUN + " --good nonesuch --bad {new}", "'nonesuch' is not a commit", "check the hash"),
    (RUN + " --good {old} --bad=--output=x", "is not a commit", "check the hash"),
    (RUN + " --good {ambiguous} --bad {new}", "is ambiguous", "more digits"),
    (RUN + " --good {new} --bad {new}", "are both", "give one that passes"),
    (RUN + " --good {new} --bad {old}", "is newer than", "swap them"),
    (RUN + " --good {old} --bad {new} --find-fix", "is older than", "swap them"),
    (RUN + " --good {side} --bad {new}", "unrelated", "merge base"),
    (RUN + " --good {orphan} --bad {new}", "unrelated", "one branch"),
    (RUN + " --good {old}", "range is missing", "--bad"),
    (RUN + " --consumer {consumer} --base main~1 --head main", "nothing to bisect", "give a range"),
    (RUN + " --consumer {consumer} --base main --head unpinned", "WORKSPACE", "pin"),
    (RANGE + " --log {folder}/missing.log", "Cannot read the log", "readable file"),
    (RANGE + " --log {folder}/full-disk.log", "a fault of the machine", "run the job again"),
    (RANGE + " --test (", "--test is no command for `sh`", "correct it"),
    (RANGE + " --jobs 0", "--jobs", "--help"),
    (RANGE + " --gpus 4096", "4096 GPUs", "lower `gpus`"),
    (RANGE + " --environment nonesuch", "No environment named", "default"),
    (RANGE + " --test true --metric x", "--metric needs exactly one group", "parentheses"),
    ("run --upstream {xla} --good {old} --bad {new}", "nothing to run", "--build"),
    ("run --upstream {folder}/none --good a --bad b --build true", "not a git repository", "give the path"),
    ("verify {old} --upstream {xla} --build true", "has no parent", "later commit"),
    ("serve", "no webhook secret", "XLA_BISECT_WEBHOOK_SECRET"),
    ("cancel abc", "No service has run", "xla-bisect serve"),
    ("bisect", "No such command", "--help"),
]


@pytest.mark.parametrize(("command", "cause", "remedy"), CASES)
def test_bad_input(world, tmp_path, command, cause, remedy):
    line = refusal(*command.format(**world).split(), env={"XLA_BISECT_STATE": tmp_path})
    assert cause in line and remedy in line


def test_a_range_past_the_limit(world, tmp_path):
    (tmp_path / "config.toml").write_text("[limits]\nrange_commits = 3\n")
    line = refusal(*RANGE.format(**world).split(), "--config", tmp_path / "config.toml", "--state", tmp_path)
    assert "over 3 commits" in line and "limits.range_commits" in line


def test_a_missing_image(world, tmp_path, docker_client):
    line = refusal(*RANGE.format(**world).split(), "--image", "xla-bisect-builder:nonesuch", "--state", tmp_path)
    assert "xla-bisect-builder:nonesuch is not on this machine" in line and "docker pull" in line


def test_docker_down(world, tmp_path):
    env = {"DOCKER_HOST": f"unix://{tmp_path}/none", "XLA_BISECT_STATE": tmp_path}
    line = refusal(*RANGE.format(**world).split(), "--image", "any", env=env)
    assert "Cannot reach the Docker engine; start it" in line


@pytest.mark.parametrize("command", ["list", "show abc", "submit --repo a/b --pr 1", "worker", "serve --port 0"])
def test_redis_down(tmp_path, command):
    env = {"XLA_BISECT_REDIS_URL": f"unix://{tmp_path}/none", "XLA_BISECT_WEBHOOK_SECRET": "secret"}
    line = refusal(*command.split(), env=env | {"XLA_BISECT_STATE": tmp_path})
    assert "Cannot reach Redis" in line and "start it" in line
