import http.client
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from urllib.parse import urlsplit

import pytest
import requests
from rq import Queue

from bot.github.inbox import Inbox
from bot.github.marker import marked
from bot.github.webhook import LARGEST_BODY
from demo.github.deliveries import Delivery, signature
from demo.github.state import BOT_USER, Job
from tests.github.receiver import receiver
from workers.config.settings import Repo, Settings
from workers.queue.connection import key
from workers.queue.jobs import CONTROL_QUEUES

SETTINGS = Settings(repos={"Acme/plugin": Repo(nightly=["nightly.yml", "nightly-*"])})
SHA = "a" * 40


@pytest.fixture
def url(github, redis_server):
    with receiver(github, redis_server.url, SETTINGS) as address:
        yield address


@pytest.fixture
def inbox(redis):
    return Inbox(redis, SETTINGS)


@pytest.fixture
def pull(github, url):
    return github.add_repo("acme/plugin").open_pull("b" * 40, SHA)


def post(url, body, signed_as, event="issue_comment"):
    headers = {"X-GitHub-Event": event} | ({"X-Hub-Signature-256": signed_as} if signed_as is not None else {})
    return requests.post(url, data=body, headers=headers, timeout=60).status_code


@pytest.mark.parametrize("form", [False, True])
def test_a_command_is_stored_and_queued_without_a_call_to_github(github, redis, pull, inbox, form):
    assert github.send(github.events.comment(pull, "Hm.\n/bisect env=a+b&c"), form) == 202
    [event] = [inbox.read(identity).event for identity in inbox.due(10)]
    assert (event.repo, event.thread, event.user, event.text) == ("Acme/plugin", 1, "maintainer", "env=a+b&c")
    [job] = Queue(key(CONTROL_QUEUES["receive"]), connection=redis, serializer="json").jobs
    assert job.func_name == "receive"
    assert github.exchanges == []


def test_the_signature_is_the_one_that_github_documents():
    digest = "757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    assert signature("It's a Secret to Everybody", b"Hello, World!") == f"sha256={digest}"


def test_a_wrong_or_missing_signature_gets_401(github, url, pull, inbox):
    body, _ = github.events.comment(pull, "/bisect").signed(github.secret)
    right = signature(github.secret, body)
    for wrong in (None, "", "sha256=", "sha256=é", right[7:], right[:-1], signature("another secret", body)):
        assert post(url, body, wrong) == 401
    assert post(url, body + b" ", right) == 401
    assert len(inbox) == 0


def test_a_malformed_body_gets_400(github, url):
    wrong_types = b'{"action": "created", "repository": {"full_name": "acme/plugin"}, "comment": 1, "issue": []}'
    for body in (b"", b"{", b"[]", b"{}", b"\xff\xfe\xfd", b"payload=", b"payload=%7B", b"[" * 100_000, wrong_types):
        assert post(url, body, signature(github.secret, body)) == 400, body[:40]


def test_a_body_declared_over_25_mb_gets_413_before_it_is_sent(url):
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=60)
    connection.request("POST", "/webhook", headers={"Content-Length": str(LARGEST_BODY + 1)})
    assert connection.getresponse().status == 413


def test_a_chunked_body_is_held_to_the_same_limit(url):
    assert post(url, iter([bytes(LARGEST_BODY)]), "") == 401
    assert post(url, iter([bytes(LARGEST_BODY), b"!"]), "") == 413


def test_events_of_no_use_get_200_and_are_not_stored(github, pull, inbox, caplog):
    repo, events = pull.repo, github.events
    from_fork = repo.add_run("nightly.yml", SHA, Job("build"), pull=repo.open_pull(SHA, SHA, fork="other/plugin"))
    from_fork.branch = repo.default_branch
    on_a_branch = replace(repo.add_run("nightly.yml", SHA, Job("build")), event="workflow_dispatch", branch="trial")
    useless = [
        Delivery("ping", {"zen": "Keep it simple."}),
        events.opened(pull),
        events.comment(pull, "Looks good"),
        events.comment(pull, "/bisect", action="edited"),
        events.comment(pull, "/bisect", action="deleted"),
        events.comment(pull, "/bisect", user="another[bot]"),
        events.comment(pull, marked("/bisect", "some-key"), user=BOT_USER),
        events.comment(github.add_repo("acme/unlisted").open_issue(), "/bisect"),
        events.run(repo.add_run("lint.yml", SHA, Job("lint"))),
        events.run(replace(repo.add_run("nightly.yml", SHA, Job("build")), event="workflow_dispatch")),
        events.run(from_fork),
        events.run(on_a_branch),
        events.check(repo.add_check("nightly-cuda", SHA, "neutral")),
        events.check(repo.add_check("lint", SHA)),
        events.status(repo.add_status("nightly-cuda", SHA, "pending")),
    ]
    assert [github.send(delivery) for delivery in useless] == [200] * len(useless)
    assert len(inbox) == 0 and "acme/unlisted, which the config lacks; if it was renamed" in caplog.text


def test_a_duplicate_or_a_replay_is_stored_once_even_after_it_was_handled(github, pull, inbox):
    delivery = github.events.comment(pull, "/bisect")
    assert github.send(delivery) == 202
    inbox.remove(*inbox.due(10))
    assert github.send(delivery) == 200
    assert github.send(replace(delivery, guid="another")) == 200
    assert github.send(replace(github.events.comment(pull, "/bisect"), guid=delivery.guid)) == 200
    assert len(inbox) == 0


def test_another_attempt_of_a_run_is_a_new_event(github, pull):
    run = pull.repo.add_run("nightly.yml", SHA, Job("build"))
    assert [github.send(github.events.run(each)) for each in (run, run, replace(run, attempt=2))] == [202, 200, 202]


def test_concurrent_deliveries_are_all_stored(github, pull, inbox):
    deliveries = [github.events.comment(pull, "/bisect") for _ in range(100)]
    with ThreadPoolExecutor(20) as pool:
        statuses = list(pool.map(github.send, deliveries * 2))
    assert (statuses.count(202), statuses.count(200), len(inbox)) == (100, 100, 100)


def test_the_answer_is_503_while_redis_is_down_and_the_delivery_is_welcome_later(github, redis_server, pull):
    assert github.send(github.events.comment(pull, "/bisect help")) == 202
    delivery = github.events.comment(pull, "/bisect")
    redis_server.stop()
    assert github.send(delivery) == 503
    redis_server.start()
    assert github.send(delivery) == 202


@pytest.mark.slow
def test_the_stand_ins_deliveries_have_the_published_shapes(github, pull):
    from githubkit_schemas.v2022_11_28.webhooks import WebhookNamespace

    repo, events = pull.repo, github.events
    for delivery in (
        events.comment(pull, "/bisect"),
        events.push(pull, SHA),
        events.close(pull),
        events.run(repo.add_run("nightly.yml", SHA, Job("build"))),
        events.check(repo.add_check("nightly-cuda", SHA)),
        events.status(repo.add_status("nightly-cuda", SHA)),
    ):
        parsed = WebhookNamespace.parse(delivery.event, delivery.signed(github.secret)[0])
        assert parsed.repository.full_name == repo.name
