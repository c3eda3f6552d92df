"""The whole path, with real parts: webhook, Redis, a worker, a container; and the queue commands on it."""

import pytest

from bot.queue.requests import RequestQueue
from demo.history import History
from tests.support.bisecting import FIRST_ERROR, TARGET, Bench, workspace
from tests.support.service import running_service, until


@pytest.fixture(scope="module")
def world(tmp_path_factory, shared_github, shell_image):
    bench = Bench(tmp_path_factory.mktemp("world"))
    commits = bench.xla(12, {7: {"errors/t": TARGET}}, {7: "PR #17182: Drop the stream, @octocat"})
    bench.update = bench.pull({"WORKSPACE": workspace(commits[0])}, {"WORKSPACE": workspace(commits[12])})
    places = {"url": f"file://{bench.consumer}", "upstream": f"file://{bench.upstream}"}
    local = places | {"executor": "local"}
    repos = {
        "acme/plugin": places | {"build": f"[ -e /.dockerenv ] || exit 125; {FIRST_ERROR}", "image": shell_image},
        "acme/imageless": places | {"build": "true", "image": "xla-bisect-builder:nonesuch"},
        "acme/local": local | {"build": f"[ -e {bench.folder}/mended ] || {{ {FIRST_ERROR}; }}"},
        "acme/slow": local | {"build": "echo started; sleep 600"},
    }
    for name in repos:
        shared_github.add_repo(name)
    with running_service(bench.folder, shared_github, repos) as bench.service:
        yield bench


def final_comment(world, github, repo, base, head):
    pull = github.add_repo(repo).open_pull(base, head)
    assert github.send(github.events.comment(pull, "/bisect")) == 202
    store = world.service.store
    [bisection] = until(lambda: store.on_thread(repo, pull.number))
    world.service.finished(bisection.id)
    until(lambda: not store.unpublished())
    [comment] = pull.bot_comments
    return comment.body


def test_a_comment_on_a_pin_update_ends_in_a_comment_that_names_the_culprit(world, shared_github):
    body = final_comment(world, shared_github, "acme/plugin", world.update["base"], world.update["head"])
    parent, culprit = world.commits[6:8]
    first, _, second = body.splitlines()[:3]
    assert first == f"### The culprit is XLA commit [`{culprit[:10]}`](https://github.com/openxla/xla/commit/{culprit})"
    assert second == "`PR #17182: Drop the stream, @octocat`, by `Test Author` on 2023-11-14"
    for expected in (TARGET, f"{parent}) | passes", f"{culprit}) | fails", f"xla-bisect verify {culprit}", "<details>"):
        assert expected in body


def test_a_pull_request_that_leaves_the_pin_alone_is_told_so(world, shared_github):
    head = History(world.consumer).commit("Docs", {"README": "text"}, "refs/pull/99/head", world.update["base"])
    body = final_comment(world, shared_github, "acme/plugin", world.update["base"], head)
    assert "there is nothing to bisect; give a range of XLA commits instead" in body


def test_a_missing_image_is_reported_on_the_pull_request(world, shared_github):
    body = final_comment(world, shared_github, "acme/imageless", world.update["base"], world.update["head"])
    assert "is not on this machine; build it or run `docker pull xla-bisect-builder:nonesuch`" in body


def test_submit_takes_a_pull_request(world, shared_github):
    pull = shared_github.add_repo("acme/local").open_pull(world.update["base"], world.update["head"])
    answer = world.service.json("submit", "--repo", "ACME/local", "--pr", pull.number, "--wait")
    assert (answer["verdict"], answer["commit"]) == ("culprit", world.commits[7])
    until(lambda: any("The culprit is" in comment.body for comment in pull.bot_comments))


def test_submit_show_logs_list_and_a_retry_that_withdraws_the_verdict(world):
    service, commits = world.service, world.commits
    answer = service.json("submit", "--repo", "acme/local", "--good", commits[4], "--bad", commits[9], "--wait")
    assert (answer["verdict"], answer["commit"]) == ("culprit", commits[7])
    assert service.json("show", answer["id"]) == answer
    assert TARGET in service.json("logs", answer["id"])["logs"][0]["log"]
    assert service.json("list")["bisections"][0]["commit"] == commits[7]

    (world.folder / "mended").touch()
    again = service.json("retry", answer["id"], "--wait")
    assert (again["verdict"], again["withdrawn"]["commit"]) == ("not_reproduced", commits[7])
    assert "An earlier verdict is withdrawn" in service.cli("show", answer["id"]).stdout


def test_cancel_keeps_the_range(world):
    service, commits = world.service, world.commits
    name = service.json("submit", "--repo", "acme/slow", "--good", commits[0], "--bad", commits[3])["id"]
    until(lambda: "started" in (service.store.log(f"{name}-1") or ""))
    assert "cancel it first" in service.cli("retry", name).stderr
    answer = service.json("cancel", name)
    assert (answer["state"], answer["verdict"], answer["candidates"]) == ("cancelled", "inconclusive", commits[1:4])
    assert [trial.outcome for trial in service.finished(name).trials] == ["cancelled"]
    service.json("resume", name)
    until(lambda: "started" in (service.store.log(f"{name}-2") or ""))
    assert RequestQueue(service.redis).cancel(name, "Enough.").cancelled


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("show nonesuch", "`xla-bisect list` shows the ids"),
        ("submit --repo acme/other --pr 1", "no repository acme/other"),
        ("submit --repo acme/local --good nonesuch --bad main --wait", "'nonesuch' is not a commit"),
    ],
)
def test_queue_commands_refuse_in_one_line(world, arguments, words):
    done = world.service.cli(*arguments.split())
    [line] = done.stderr.splitlines()
    assert done.returncode == 2 and words in line
