"""GitHub stops serving git or tokens, for longer than `limits.attempts` would last."""

import time

import pytest

from bot.coordinator.prepare import prepare
from bot.inquiry.dispatch.retries import Setbacks
from bot.record.bisection import Trial
from bot.record.history import Subject
from bot.record.request import Origin
from bot.report.comment import render_comment
from demo.github.faults import Fault
from tests.support.service import until
from tests.support.threaded import troubles
from workers.config.settings import Limits, Repo, Settings
from workers.config.variables import read_variables
from workers.queue.connection import key
from workers.trial import TrialResult, Trouble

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

    def stalled(bisection):
        history = bisection.history
        tried_again = history.outage_since and history.retry_at > history.outage_since + 1.5
        return bisection.verdict or tried_again or len(troubles(bisection)) > 2

    return service.when(name, stalled)


@pytest.mark.slow
def test_the_history_is_waited_for_and_the_comment_says_why(hosted, git_server):
    git_server.outage = 502
    hosted.control()
    hosted.worker()
    name = ask(hosted)
    waiting = stalled_or_ended(hosted, name)
    assert waiting.verdict is None and "502" in render_comment(waiting)
    hosted.when(name, lambda bisection: "Waiting to try again to read the pins. Cannot" in render_comment(bisection))
    git_server.outage = None
    assert troubles(hosted.solved(name)) == []


@pytest.mark.slow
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


def reading(service, request=ASKED, **limits):
    """Each call reads the history as soon as its pause has passed, and returns the record."""
    name = ask(service, request, IMPATIENT | limits)

    def read():
        until(lambda: time.time() > service.store.load(name).history.retry_at)
        prepare(service.store, name, service.state, lambda: None)
        return service.store.load(name)

    return read


@pytest.mark.parametrize(("asked", "limits"), [({}, {}), (ASKED, {"wait_hours": 1e-4})], ids=["run", "wait_hours"])
def test_the_wait_for_the_history_has_an_end(hosted, git_server, asked, limits):
    git_server.outage, read = 502, reading(hosted, asked, **limits)
    [problem] = [read() for _ in range(3)][-1].history.problems.values()
    assert "502" in problem.reason


@pytest.mark.slow
def test_an_outage_uses_up_none_of_the_attempts_for_what_follows_it(hosted, git_server):
    git_server.outage, read = 502, reading(hosted, backoff_seconds=0.5)
    for _ in range(2):
        read()
    git_server.outage, git_server.packs_to_cut = None, 1
    assert read().history.problems == {} and read().history.ends


@pytest.mark.parametrize(("patient", "hours", "ends"), [(True, 23, False), (True, 25, True), (False, 1, True)])
@pytest.mark.parametrize("slots", [1, 16])
def test_trials_wait_for_wait_hours_however_many_slots_there_are(slots, patient, hours, ends):
    subject, result = Subject(xla="a"), TrialResult(trouble=Trouble(kind="infrastructure", reason="", outage=True))
    trials = [
        Trial(id="t", subject=subject, slot=str(slot), started=moment, finished=moment + 1, result=result)
        for moment in range(0, hours * 3600, 300)
        for slot in range(slots)
    ]
    assert bool(Setbacks(trials, "default", Limits(), patient=patient).exhausted(subject)) == ends


def test_a_host_is_waited_for_only_if_it_has_answered_before_and_does_not_refuse(trials, git_server):
    trials.url = f"{git_server.url}/xla.git"
    trials.output("true")
    newer, git_server.outage = trials.upstream.commit("Newer"), 403
    assert not trials.run("true", at=newer).trouble.outage
    git_server.shutdown()
    git_server.server_close()
    assert trials.run("true", at=newer).trouble.outage
    trials.url = f"{git_server.url}/never-fetched.git"
    assert not trials.run("true").trouble.outage


def test_the_pause_doubles_up_to_five_minutes():
    assert [Limits().pause_after(failures) for failures in (1, 2, 8, 9, 5000)] == [2, 4, 256, 300, 300]
    assert [Limits(backoff_seconds=0).pause_in_outage(lasted) for lasted in (0, 40, 9000)] == [1, 40, 300]


@pytest.mark.slow
def test_a_token_for_the_history_is_waited_for(private, github):
    github.faults.append(outage := Fault("server_error", "POST", MINTING, times=10_000))
    private.worker()
    name = ask(private, private=True)
    assert stalled_or_ended(private, name).verdict is None
    outage.times = 0
    private.solved(name)


@pytest.mark.slow
def test_a_token_for_a_worker_is_waited_for(private, github, tmp_path):
    github.site.token_seconds = 60
    history_read(private, name := ask(private, private=True))
    github.faults.append(outage := Fault("server_error", "POST", MINTING, times=10_000))
    private.worker(tmp_path / "far")
    waiting = stalled_or_ended(private, name)
    assert waiting.verdict is None and "GitHub answered 502" in render_comment(waiting)
    outage.times = 0
    private.solved(name)


@pytest.mark.slow
def test_a_search_whose_commits_are_all_fetched_goes_on_without_a_token(private, github):
    github.site.token_seconds = 60
    history_read(private, name := ask(private, private=True))
    github.faults.append(Fault("server_error", "POST", MINTING, times=10_000))
    private.worker()
    assert troubles(stalled_or_ended(private, name)) == []
    private.solved(name)


@pytest.mark.slow
def test_a_revoked_token_is_replaced_for_a_worker(private, github, tmp_path):
    history_read(private, name := ask(private, private=True))
    github.expire_app_tokens()
    private.worker(tmp_path / "far")
    assert troubles(private.solved(name)) == ["infrastructure"]


@pytest.mark.slow
def test_a_revoked_token_is_replaced_for_the_history(private, github):
    private.worker()
    private.solved(ask(private, private=True))
    github.expire_app_tokens()
    private.solved(ask(private, private=True))
