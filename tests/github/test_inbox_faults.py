import random
import subprocess
import sys
import time
from dataclasses import replace

import pytest

from bot.github.access import check_access
from demo.github.deliveries import NO_ANSWER, Attempt
from demo.github.faults import Fault, Quota
from demo.github.state import Job
from tests.github.rig import NAME
from tests.github.world import BAD, ERROR
from tests.support.cli import environment
from tests.support.service import until
from workers.queue.connection import key

CONTROL_WORKER = """
import sys, time
from bot.github.bot import GitHubBot
from workers.config.settings import Settings
from workers.config.variables import read_variables
from workers.queue.connection import connect

bot = GitHubBot(connect(sys.argv[1]), Settings.model_validate_json(sys.argv[2]), read_variables())
while True:
    bot.tick()
    time.sleep(0.02)
"""


def test_an_event_that_must_wait_holds_up_no_other(make_rig):
    rig = make_rig(limits={"backoff_seconds": 200})
    stuck, other = rig.open_pull(), rig.open_pull()
    rig.github.faults.append(Fault("server_error", path=f"/pulls/{stuck.number}$"))
    for pull in (stuck, other):
        rig.github.send(rig.events.comment(pull, "/bisect"))
    until(lambda: rig.bot.receive() or rig.bisections())
    rig.bot.receive()
    assert (rig.only().request.pr, len(rig.inbox)) == (other.number, 1)


@pytest.mark.slow
def test_a_fault_at_every_call_loses_neither_the_command_nor_its_target(rig):
    pull = rig.open_pull()
    rig.repo.add_run("ci.yml", pull.head, Job("cuda", ERROR), pull=pull)
    paths = ("/permission", "/reactions", "/pulls/", "/runs$", "/jobs$", "/logs", "/storage/", "/check-runs", "/user")
    rig.github.faults += [Fault(kind, path=path) for path in paths for kind in ("server_error", "dropped")]
    rig.github.faults += [Fault("forbidden", path="/permission", times=5), Fault("forbidden", path="/storage/")]
    rig.say(pull, "/bisect")
    rig.finish(rig.only())
    rig.settle()
    assert (rig.only().request.target.key.error, len(pull.bot_comments)) == (ERROR, 1)
    assert not any(fault.times for fault in rig.github.faults)


def test_an_event_that_can_never_succeed_leaves_the_inbox(rig):
    pull = rig.open_pull()
    delivery = rig.events.comment(pull, "/bisect")
    del rig.repo.threads[pull.number]
    rig.deliver(delivery)
    assert (len(rig.inbox), rig.bisections()) == (0, [])


def test_an_event_that_is_handled_again_does_nothing_more(rig):
    def twice(text, between=lambda: None):
        delivery = rig.events.comment(pull, text)
        rig.deliver(delivery)
        between()
        rig.redis.delete(*rig.redis.keys("xla-bisect:github:seen:*"))
        rig.deliver(replace(delivery, guid=f"again {text}"))

    pull = rig.open_pull()
    twice("/bisect", lambda: rig.finish(rig.only()))
    twice("/bisect retry", lambda: rig.finish(rig.only()))
    assert (len(rig.only().earlier_rounds), len(pull.bot_comments)) == (1, 1)
    twice("/bisect help")
    twice("/bisect fix")
    twice("/bisect cancel")
    assert (len(rig.bisections()), len(pull.bot_comments)) == (2, 3)


@pytest.mark.slow
def test_two_control_workers_that_are_killed_midway_lose_and_double_nothing(make_rig, redis_server):
    rig = make_rig(repo={"nightly": ["nightly.yml"]}, service={"lease_seconds": 2})
    pulls = [rig.open_pull() for _ in range(4)]
    for pull in pulls:
        for text in ("/bisect", "/bisect", "/bisect help"):
            rig.github.send(rig.events.comment(pull, text))
        rig.github.send(rig.events.run(rig.repo.add_run("nightly.yml", rig.world.land(BAD), Job("cuda", ERROR))))
    command = [sys.executable, "-c", CONTROL_WORKER, redis_server.url, rig.settings.model_dump_json()]
    env = environment(**rig.github.variables(), XLA_BISECT_STATE=rig.variables.state)
    chance = random.Random(1)
    for _ in range(2):
        enough = len(rig.github.exchanges) + chance.randint(8, 20)
        workers = [subprocess.Popen(command, env=env) for _ in range(2)]
        try:
            until(lambda calls=enough: len(rig.github.exchanges) >= calls or not len(rig.inbox))
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    rig.settle()
    assert sorted(bisection.request.pr or 0 for bisection in rig.bisections()) == [0, 1, 2, 3, 4]
    assert [len(pull.bot_comments) for pull in pulls] == [2] * 4


@pytest.mark.parametrize("app", [False, True])
def test_deliveries_that_were_missed_before_start_up_are_recovered_once(make_rig, app):
    rig = make_rig(app=app)
    rig.github.site.page_size = 2
    pulls = [rig.open_pull() for _ in range(5)]
    statuses = [NO_ANSWER, NO_ANSWER, 502, 401, 202]
    attempts = [Attempt(rig.events.comment(pull, "/bisect"), code) for pull, code in zip(pulls, statuses, strict=True)]
    rig.github.site.attempts += [replace(attempts[0], time=0), *attempts[1:]]
    rig.settle()
    assert [bisection.request.pr for bisection in rig.bisections()] == [2, 3]
    assert rig.github.send(attempts[1].delivery) == 200


@pytest.mark.slow
def test_a_delivery_that_met_an_outage_of_redis_is_recovered_when_it_is_back(rig, redis_server):
    rig.settle()
    pull = rig.open_pull()
    redis_server.stop()
    assert rig.github.send(rig.events.comment(pull, "/bisect")) == 503
    redis_server.start()
    until(lambda: rig.bot.tick() or pull.bot_comments, seconds=45)
    assert rig.only().request.pr == pull.number


def test_a_delivery_that_redis_accepted_and_then_lost_is_recovered(rig):
    rig.settle()
    rig.github.site.attempts.append(Attempt(rig.events.comment(rig.open_pull(), "/bisect"), 202))
    rig.bot = rig.new_bot()
    rig.settle()
    assert len(rig.bisections()) == 1


def test_a_token_that_may_not_list_hooks_is_warned_about_and_works(rig, caplog):
    rig.github.faults.append(Fault("forbidden", path="/hooks", times=100))
    pull, _ = rig.start()
    assert len(pull.bot_comments) == 1
    assert caplog.text.count("cannot be recovered") == 1


def fetches(rig):
    return [call.path for call in rig.calls("GET") if "/deliveries/" in call.path]


def test_a_backlog_over_the_quota_leaves_half_for_live_commands_and_is_fetched_once(rig):
    chat, missed, live = rig.repo.open_issue(), rig.open_pull(), rig.open_pull()
    command = rig.events.comment(missed, "/bisect")
    useless = [rig.events.comment(chat, "Hm", action=action) for action in ["created"] * 70 + ["edited"] * 40]
    rig.github.site.attempts += [Attempt(command, 502, time=time.time() - 9), *(Attempt(each, 502) for each in useless)]
    rig.github.quota = Quota(60)
    for _ in range(5):
        rig.bot.tick()
    assert rig.github.quota.used == 30
    rig.say(live, "/bisect")
    assert len(live.bot_comments) == 1
    rig.github.quota = None
    rig.redis.delete(key("github", "recovery", "paused"))
    until(lambda: rig.bot.tick() or missed.bot_comments)
    rig.new_bot().tick()
    backlog = [path for path in fetches(rig) if not path.endswith(f"/{rig.github.site.attempts[-1].id}")]
    assert len(backlog) == len(set(backlog)) == 71


@pytest.mark.parametrize("named", [False, True])
def test_another_services_hook_with_the_same_ending_is_left_alone(make_rig, named):
    rig = make_rig(service={"url": "http://127.0.0.1"} if named else None)
    rig.repo.other_hooks[7] = "https://chat.example.com/webhook"
    pull = rig.open_pull()
    theirs = [
        (rig.events.comment(pull, "Hm"), 200, "" if named else "ok"),
        (rig.events.comment(pull, "/bisect"), 502, ""),
    ]
    rig.github.site.attempts += [Attempt(each, status, hook=7, answer=answer) for each, status, answer in theirs]
    rig.settle()
    assert rig.bisections() == []
    rig.github.site.webhook_url = "https://127.0.0.1/elsewhere"
    assert "no active webhook" in check_access(rig.variables, NAME, rig.settings.service.url)[0]
