import json
import re
import shlex

import pytest

from demo.history import git
from tests.support.bisecting import FIRST_ERROR, TARGET, workspace
from tests.support.cli import json_of, xla_bisect
from workers.config.settings import is_remote
from workers.git.mirror import absolute


def snapshot(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


@pytest.mark.slow
def test_run_prints_one_object_shows_progress_and_leaves_the_repository_alone(bench, tmp_path):
    commits = bench.xla(12, {7: {"errors/t": TARGET}})
    before, state = snapshot(bench.upstream), tmp_path / "state"
    options = ["--upstream", bench.upstream, "--good", "HEAD~12", "--bad", "main", "--build", FIRST_ERROR]
    done = xla_bisect("run", *options, "--state", state, "--json")
    answer = json.loads(done.stdout)
    assert (done.returncode, answer["verdict"], answer["commit"]) == (0, "culprit", commits[7])
    assert (answer["candidates"], answer["builds"], answer["runs"]) == ([commits[7]], len(answer["trials"]), 0)
    assert re.search(rf"\[0:\d\d\] Searching: 12 commits left, building {commits[12][:10]}", done.stderr)
    assert snapshot(bench.upstream) == before
    assert not list(state.glob("slots/*/workspaces/*/git/xla/objects/*/*[0-9a-f][0-9a-f][0-9a-f][0-9a-f]"))

    assert TARGET in xla_bisect("logs", answer["id"], commits[7][:8], "--state", state).stdout
    assert [row["id"] for row in json_of("list", "--state", state)["bisections"]] == [answer["id"]]


def test_a_finished_run_is_never_an_answer_for_the_next(bench, tmp_path):
    bench.xla(2)
    options = ["--upstream", bench.upstream, "--good", "HEAD~2", "--bad", "HEAD", "--state", tmp_path / "state"]
    command = ["run", *options, "--build", f"[ ! -e {tmp_path}/broken ]"]
    assert xla_bisect(*command).returncode == 1
    (tmp_path / "broken").touch()
    assert json_of(*command)["verdict"] == "already_broken"


def test_finished_runs_leave_no_growing_heap_of_lock_files(bench, tmp_path):
    bench.xla(1)
    for number in range(3):
        bench.run(build=f"echo {number}")
    assert len(list(tmp_path.glob("state/unfinished/*.lock"))) == 1


@pytest.mark.slow
def test_run_from_a_git_hook_leaves_the_callers_repository_alone(bench, tmp_path):
    commits, own = bench.xla(2, {2: {"errors/t": TARGET}}), tmp_path / "own"
    git(tmp_path, "clone", "--quiet", str(bench.upstream), str(own))
    places = {"GIT_DIR": "", "GIT_INDEX_FILE": "index", "GIT_OBJECT_DIRECTORY": "objects"}
    env = {name: own / ".git" / place for name, place in places.items()} | {"GIT_WORK_TREE": own}
    options = ["--upstream", own, "--good", "HEAD~2", "--bad", "HEAD", "--state", tmp_path / "state"]
    build, before = f'[ "$(git rev-parse HEAD)" = $XLA_COMMIT ] || exit 125; {FIRST_ERROR}', snapshot(own)
    assert json_of("run", *options, "--build", build, env=env)["commit"] == commits[2]
    assert snapshot(own) == before


def test_an_address_is_remote_by_gits_own_rule_unless_it_is_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "xla:old").mkdir()
    remote = ["https://example.com/xla", "git@example.com:acme/xla", "ssh-alias:acme/xla"]
    assert [absolute(address) for address in remote] == remote and all(map(is_remote, remote))
    assert [absolute(path) for path in ("xla:old", "a/b:c")] == [f"{tmp_path}/xla:old", f"{tmp_path}/a/b:c"]


@pytest.mark.parametrize(
    ("changes", "pins", "verdict"),
    [
        ({4: {"errors/t": TARGET}}, (0, 6), "confirmed"),
        ({0: {"errors/t": TARGET}}, (0, 6), "already_broken"),
        ({0: {"errors/t": TARGET}, 4: {"errors/t": None}}, (6, 0), "fix"),
    ],
)
@pytest.mark.slow
def test_the_command_in_the_report_reproduces_the_verdict(bench, tmp_path, changes, pins, verdict):
    commits = bench.xla(6, changes)
    answer = bench.run(**bench.pull(*({"WORKSPACE": workspace(commits[pin])} for pin in pins)))
    command = shlex.split(answer["reproduce"].replace("\\\n", ""))
    again = json_of(*command[1:], env={"XLA_BISECT_STATE": tmp_path / "other"})
    assert (command[0], again["verdict"], again["commit"]) == ("xla-bisect", verdict, answer["commit"])


@pytest.mark.slow
def test_run_posts_the_same_comment_without_a_service(bench, github, tmp_path):
    commits = bench.xla(4, {3: {"errors/t": TARGET}})
    pull = github.add_repo("acme/plugin").open_pull(commits[0], commits[4])
    options = ["--upstream", bench.upstream, "--good", commits[0], "--bad", commits[4], "--build", FIRST_ERROR]
    for _ in range(2):
        env = github.variables() | {"XLA_BISECT_STATE": tmp_path / "state"}
        assert xla_bisect("run", *options, "--repo", "acme/plugin", "--comment", pull.number, env=env).returncode == 0
    [comment] = pull.bot_comments
    assert comment.body.startswith(f"### The culprit is XLA commit [`{commits[3][:10]}`]")


@pytest.mark.parametrize(
    "env", [{"LC_ALL": "C", "PYTHONUTF8": 0}, {"PYTHONIOENCODING": "ascii"}], ids=["locale", "output"]
)
@pytest.mark.slow
def test_other_characters_than_the_locale_has_cost_no_report(bench, tmp_path, env):
    bench.xla(1)
    build = "[ $(cat number) = 0 ] || ! printf 'a.cc:7:3: error: \u2018launch\u2019 was not declared \\377\\n'"
    options = ["--upstream", bench.upstream, "--good", "HEAD^", "--bad", "HEAD", "--state", tmp_path / "state"]
    done = xla_bisect("run", *options, "--build", build, env=env)
    assert done.returncode == 0 and "launch" in done.stdout, done.stderr


def test_a_range_beyond_a_shallow_clone_names_the_cause(bench, tmp_path):
    commits = bench.xla(3)
    git(tmp_path, "clone", "--quiet", "--depth=2", f"file://{bench.upstream}", "shallow")
    bench.upstream = tmp_path / "shallow"
    assert "git fetch --unshallow" in bench.run(good=commits[0]).bisection.verdict.reason


@pytest.mark.parametrize("given", [None, "3"])
def test_the_build_gets_the_users_number_of_blas_threads_and_not_ours(bench, tmp_path, monkeypatch, given):
    bench.xla(1)
    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    if given:
        monkeypatch.setenv("OPENBLAS_NUM_THREADS", given)
    options = ["--upstream", bench.upstream, "--good", "HEAD~1", "--bad", "HEAD", "--state", tmp_path / "state"]
    xla_bisect("run", *options, "--build", f"echo ${{OPENBLAS_NUM_THREADS-unset}} >{tmp_path}/seen")
    assert (tmp_path / "seen").read_text().strip() == (given or "unset")
