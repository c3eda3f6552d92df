"""GitHub stops serving git or tokens, for longer than `limits.attempts` would last."""

import pytest

from bot.record.request import Origin
from bot.report.comment import render_comment
from config.settings import Limits, Repo, Settings
from config.variables import read_variables
from demo.github.faults import Fault
from tests.support.threaded import troubles
from workers.connection import key

ASKED = {"origin": Origin(kind="submit")}
IMPATIENT = {"attempts": 2, "backoff_seconds": 0.02}
MINTING = "/access_tokens$"


@pytest.fixture
def hosted(threaded, git_server):
    """XLA is served over HTTP, and each worker has a mirror of its own."""
    threaded.url = f"{git_server.url}/xla.git"
    return threaded


@pytest.fixture
def private(hosted, git_server, github):
    """Only the tokens of the bot's App open it."""
    github.add_repo("acme/plugin")
    git_server.admits = lambda token: token in github.site.tokens
    hosted.settings = Settings(repos={"acme/plugin": Repo(url=hosted.url, private=True, executor="local")})
    app = read_variables(github.variables(app=True))
    hosted.control(github_url=app.github_url, app_id=app.app_id, app_key=app.app_key)
    return hosted


def ask(service, request=ASKED, limits=IMPATIENT, **repo):
    return service.submit(request, limits, url=service.url, upstream=service.url, **repo)


def history_read(service, name):
    return service.when(name, lambda bisection: bisection.progress.waiting_for)


def stalled_or_ended(service, name):
    """Once more has failed than the attempts allow."""
    return service.when(name, lambda each: each.verdict or max(each.history.faults, len(troubles(each))) > 3)


def test_the_history_is_waited_for_and_the_comment_says_why(hosted, git_server):
    git_server.outage = 502
    hosted.control()
    hosted.worker()
    name = ask(hosted)
    waiting = stalled_or_ended(hosted, name)
    assert waiting.verdict is None and "Cannot fetch" in render_comment(waiting) and "502" in render_comment(waiting)
    git_server.outage = None
    assert troubles(hosted.solved(name)) == []


def test_a_workers_fetch_is_waited_for_and_costs_none_of_the_days_builds(hosted, git_server, tmp_path):
    hosted.control()
    history_read(hosted, name := ask(hosted))
    git_server.outage = 429
    hosted.worker(tmp_path / "far")
    assert stalled_or_ended(hosted, name).verdict is None
    git_server.outage = None
    builds = hosted.solved(name).builds
    [usage] = hosted.redis.keys(key("usage", "*"))
    assert int(hosted.redis.hget(usage, "builds")) == builds


@pytest.mark.parametrize("stage", ["history", "trial"])
@pytest.mark.parametrize(("asked", "limits"), [({}, {}), (ASKED, {"wait_hours": 0.01})], ids=["run", "wait_hours"])
def test_the_wait_has_an_end(hosted, git_server, tmp_path, stage, asked, limits):
    git_server.outage = 502 if stage == "history" else None
    hosted.control()
    name = ask(hosted, asked, IMPATIENT | limits)
    if stage == "trial":
        history_read(hosted, name)
        git_server.outage = 502
        hosted.worker(tmp_path / "far")
    verdict = stalled_or_ended(hosted, name).verdict
    assert verdict.kind == "inconclusive" and "502" in verdict.reason


def test_a_host_is_waited_for_only_if_it_has_answered_before(trials, git_server):
    trials.url = f"{git_server.url}/xla.git"
    trials.output("true")
    git_server.shutdown()
    git_server.server_close()
    assert trials.run("true", at=trials.upstream.commit("Newer")).trouble.outage
    trials.url = f"{git_server.url}/never-fetched.git"
    assert not trials.run("true").trouble.outage


def test_the_pause_doubles_up_to_five_minutes():
    assert [Limits().pause_after(failures) for failures in (1, 2, 8, 9, 5000)] == [2, 4, 256, 300, 300]
    assert Limits().outage_attempts * 300 == Limits().wait_hours * 3600


def test_a_token_for_the_history_is_waited_for(private, github):
    github.faults.append(outage := Fault("server_error", "POST", MINTING, times=10_000))
    private.worker()
    name = ask(private, private=True)
    assert stalled_or_ended(private, name).verdict is None
    outage.times = 0
    private.solved(name)


def test_a_token_for_a_worker_is_waited_for(private, github, tmp_path):
    github.site.token_seconds = 60
    history_read(private, name := ask(private, private=True))
    github.faults.append(outage := Fault("server_error", "POST", MINTING, times=10_000))
    private.worker(tmp_path / "far")
    waiting = stalled_or_ended(private, name)
    assert waiting.verdict is None and "GitHub answered 502" in render_comment(waiting)
    outage.times = 0
    private.solved(name)


def test_a_search_whose_commits_are_all_fetched_goes_on_without_a_token(private, github):
    github.site.token_seconds = 60
    history_read(private, name := ask(private, private=True))
    github.faults.append(Fault("server_error", "POST", MINTING, times=10_000))
    private.worker()
    assert troubles(stalled_or_ended(private, name)) == [] and private.store.load(name).history.faults == 0
    private.solved(name)


def test_a_revoked_token_is_replaced_for_a_worker(private, github, tmp_path):
    history_read(private, name := ask(private, private=True))
    github.expire_app_tokens()
    private.worker(tmp_path / "far")
    assert troubles(private.solved(name)) == ["infrastructure"]


def test_a_revoked_token_is_replaced_for_the_history(private, github):
    private.worker()
    private.solved(ask(private, private=True))
    github.expire_app_tokens()
    private.solved(ask(private, private=True))
