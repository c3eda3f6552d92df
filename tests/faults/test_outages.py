"""Redis and the Docker engine go away in the middle of a search."""

import pytest

from benchmarks.chaos_audit import containers_of
from benchmarks.chaos_surroundings import SocketProxy
from bot.coordinator.advance import advance
from bot.coordinator.prepare import prepare
from bot.github.client import GitHubDownError
from bot.queue.redis_fleet import RedisFleet
from bot.report.comment import render_comment
from bot.service.embedded_redis import EmbeddedRedis
from bot.store.redis_store import RedisStore
from tests.support.service import until
from tests.support.threaded import threaded_service, troubles
from tests.support.trials import CHECK, left_behind
from workers.config.settings import Service
from workers.queue.channel import WorkerEnd
from workers.queue.connection import connect, key
from workers.queue.jobs import drop_queue, pending_key


def mid_trial(service):
    """A bisection whose second build is waiting at the gate."""
    service.gate.close(free=1)
    name = service.submit()
    until(lambda: len(service.gate.starts) == 2)
    return name


def result_is_held_up(caplog):
    until(lambda: any(name == "workers.build_worker" and "Redis" in text for name, _, text in caplog.record_tuples), 30)


@pytest.mark.slow
def test_a_trial_that_ends_while_redis_restarts_is_not_built_again(threaded, redis_server, caplog):
    threaded.control()
    threaded.worker()
    name = mid_trial(threaded)
    redis_server.process.kill()
    threaded.gate.open()
    result_is_held_up(caplog)
    redis_server.start()
    assert troubles(solved := threaded.solved(name)) == [] and threaded.gate.built_twice(solved) == []


@pytest.mark.slow
def test_a_result_outlives_a_worker_that_could_not_send_it(threaded, redis_server, caplog):
    threaded.control()
    abort = threaded.worker()
    name = mid_trial(threaded)
    redis_server.stop()
    threaded.gate.open()
    result_is_held_up(caplog)
    abort()
    redis_server.start()
    threaded.worker()
    assert troubles(solved := threaded.solved(name)) == [] and threaded.gate.built_twice(solved) == []


def by_hand(service):
    name = service.submit()
    prepare(service.store, name, service.state, lambda: None)
    return name, lambda: advance(service.store, service.fleet, name).bisection


@pytest.mark.slow
def test_leases_that_lapsed_in_an_outage_do_not_count_as_dead_workers(tmp_path, redis_server, redis):
    with SocketProxy(redis_server.url) as link, threaded_service(tmp_path, connect(link.url), 2) as service:
        service.gate.close()
        service.worker()
        name, step = by_hand(service)
        until(lambda: step().trials and service.gate.starts)
        fleet = RedisFleet(redis, service.settings.service)

        def look():
            fleet.watch()
            return troubles(advance(RedisStore(redis), fleet, name).bisection)

        look()
        with link.cut():
            until(lambda: not redis.keys(key("trial", "*", "lease")) and not redis.exists(key("watched-since")))
            assert look() == []
            assert until(look) == ["lost"]


def test_a_result_that_redis_lost_is_sent_again(threaded, redis):
    threaded.worker()
    _, step = by_hand(threaded)
    step()
    redis.delete(*until(lambda: redis.keys(key("trial", "*", "result"))))
    until(lambda: step().builds, 30)
    assert threaded.gate.built_twice(step()) == []


def test_a_result_is_never_taken_for_a_later_trial_of_the_same_id(threaded, redis):
    """Redis forgets the record that started a trial, as a power cut can make it."""
    threaded.worker()
    name, step = by_hand(threaded)
    before = threaded.store.load(name)
    [forgotten] = step().trials
    until(lambda: redis.keys(key("trial", "*", "result")))
    threaded.gate.close()
    threaded.store.save(before)
    until(lambda: step().trials)
    assert [trial.id for trial in step().running] == [forgotten.id]


def test_a_bisection_whose_job_was_lost_goes_on(threaded, redis):
    threaded.worker()
    name = threaded.submit()
    drop_queue(redis, "control")
    redis.delete(pending_key("advance", name))
    threaded.control()
    until(lambda: threaded.store.load(name).trials, 30)


def test_the_lock_of_a_killed_control_worker_lapses(redis, monkeypatch):
    monkeypatch.setattr("bot.store.redis_store._LOCK_SECONDS", 1)
    with RedisStore(redis).lock("name"):
        abandoned = redis.get(key("lock", "name"))
        with RedisStore(redis).lock("name"):
            assert redis.get(key("lock", "name")) not in (None, abandoned)


def test_a_silent_workers_lease_ends_in_time_for_its_trial_to_move_within_two_minutes(redis):
    """After an outage of Redis it takes two leases."""
    WorkerEnd(redis, Service()).renew("waybill")
    assert 0 < 2 * redis.ttl(key("trial", "waybill", "lease")) < 120


def test_a_rate_limit_is_waited_out_and_uses_up_no_attempt(threaded):
    def limited(request):
        raise GitHubDownError("is limiting the rate of requests", 3000)

    name = threaded.submit({"pr": 1}, limits={"attempts": 1})
    prepare(threaded.store, name, threaded.state, lambda: None, limited)
    history = threaded.store.load(name).history
    assert history.problems == {} and history.retry_at > threaded.store.load(name).created + 3000


def test_a_new_redis_waits_for_the_one_that_still_has_its_files(redis_server, redis, tmp_path):
    redis.set("kept", "yes")
    with EmbeddedRedis(tmp_path / "redis-state"):
        assert redis_server.process.wait(30) == 0 and redis.get("kept") == b"yes"


@pytest.fixture
def in_container(threaded, engine, shell_image):
    """A bisection whose first container runs until the cache has a file `go`."""
    threaded.control()
    threaded.worker()
    build = f"touch /cache/started; until [ -e /cache/go ]; do sleep 0.1; done; {CHECK}"
    name = threaded.submit(image=shell_image, build=build)
    [started] = until(lambda: list(threaded.state.glob("caches/*/started")))
    return name, started.with_name("go")


def test_without_the_engine_a_search_waits_says_why_and_goes_on(threaded, engine, in_container):
    name, go = in_container
    with engine.cut():
        waiting = threaded.when(name, lambda bisection: bisection.progress.waiting_for)
        assert "No worker can reach its Docker engine" in render_comment(waiting)
        go.touch()
    assert troubles(threaded.solved(name)) == ["infrastructure"]
    assert left_behind(threaded.state) == []


def test_a_container_that_was_lost_with_the_engine_is_removed_when_it_is_back(threaded, engine, in_container):
    name, _ = in_container
    with engine.cut():
        threaded.when(name, troubles)
        threaded.requests.cancel(name, "Enough.")
    until(lambda: not containers_of([threaded.state]), 60)


def test_cancel_stops_a_running_container(threaded, in_container):
    name, _ = in_container
    threaded.requests.cancel(name, "Enough.")
    assert troubles(threaded.finished(name)) == ["cancelled"]
    assert left_behind(threaded.state) == [] and threaded.fleet.involved() == set()
