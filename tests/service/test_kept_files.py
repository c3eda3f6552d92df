"""Kept files on their way through Redis, to the command line and the page."""

import gzip
import os

from bot.record.kept_files import side_trials
from bot.store.redis_store import RedisStore
from tests.support.cli import refusal, xla_bisect
from tests.support.trials import CHECK
from tests.web.records import proven, searching, trial
from tests.web.site import serving
from tests.workers.test_kept_files import contents
from workers.config.settings import DAY, Service
from workers.queue.channel import CoordinatorEnd, WorkerEnd, files_key
from workers.queue.outbox import PendingResult, flush_outbox
from workers.trial import KeptFiles, TrialResult

BUILD = f'cp "$XLA_DIR/version" "$XLA_BISECT_KEEP"; {CHECK}'
ONE = KeptFiles(files=1)


def pending(files):
    log = gzip.compress(b"built\n")
    return PendingResult(waybill="w", trial="b-1", bisection="b", result=TrialResult(kept=ONE), log=log, files=files)


def test_only_the_sides_files_stay_and_a_reused_side_has_those_of_its_repeat(
    threaded, redis, redis_server, shell_image, tmp_path
):
    threaded.control()
    threaded.worker()
    variables = {"XLA_BISECT_REDIS_URL": redis_server.url, "XLA_BISECT_STATE": threaded.state}
    for reused in (False, True):
        redis.delete("none", *redis.keys(files_key("*")))
        bisection = threaded.solved(threaded.submit(image=shell_image, build=BUILD))
        named = next(each for each in bisection.trials if each.id == bisection.verdict.good_side.trial)
        assert bool(named.result.reused_from) == reused
        stored = {name.decode() for name in redis.keys(files_key("*"))}
        assert stored == {files_key(each.id) for each in side_trials(bisection).values()}
        assert all(0 < redis.ttl(name) <= Service().log_days * DAY for name in stored)
        to = tmp_path / bisection.id
        assert xla_bisect("files", bisection.id, "--to", to, env=variables).returncode == 0
        assert [(to / side / "version").read_text() for side in ("good", "bad")] == ["2\n", "3\n"]
        assert "are gone" in refusal("files", bisection.id, "1", "--to", to / "first", env=variables)
    with serving(redis_server.url) as site:
        path = f"/bisections/{bisection.id}/trials/{side_trials(bisection)['bad'].id}/files"
        assert contents(site.get(path).content) == {"version": b"3\n"}


def test_a_bisection_that_runs_or_may_be_resumed_keeps_all_its_files(redis):
    trials = [trial(0, "passed", kept=ONE), trial(1, "failed", kept=ONE), trial(9, "failed", kept=ONE)]
    store = RedisStore(redis)
    for each in trials:
        WorkerEnd(redis, Service()).put_files(each.id, b"zip")
    for bisection, kept in (
        (searching(trials=trials), [True, True, True]),
        (proven(trials=trials).but(cancelled=True), [True, True, True]),
        (proven(trials=trials), [True, True, False]),
    ):
        store.save(bisection)
        assert list(map(store.has_files, trials)) == kept
    store.prune()
    assert not redis.keys(files_key("*"))


def test_a_dead_workers_files_are_sent_from_its_outbox_and_only_once(redis, tmp_path):
    channel, result = WorkerEnd(redis, Service()), pending(b"zip")
    result.keep(tmp_path)
    flush_outbox(tmp_path, channel)
    assert redis.getdel(files_key("b-1")) == b"zip"
    result.send(channel)
    assert not redis.exists(files_key("b-1"))


def test_a_full_disk_keeps_the_result_without_its_files(redis, own_disk):
    pending(bytes(70 << 20)).keep(own_disk)
    flush_outbox(own_disk, WorkerEnd(redis, Service()))
    assert CoordinatorEnd(redis, Service()).result("w").kept == KeptFiles(left_out=1)


def test_a_redis_with_little_room_loses_the_files_and_not_the_result(redis):
    # The archive alone would fit, and leave too little for what follows it.
    redis.config_set("maxmemory", redis.info("memory")["used_memory"] + (5 << 20))
    pending(os.urandom(4 << 20)).send(WorkerEnd(redis, Service()))
    assert CoordinatorEnd(redis, Service()).result("w").kept == KeptFiles(left_out=1)
    assert RedisStore(redis).log("b-1").startswith("built\n[the kept files are lost: Redis did not take them; raise")
    assert not redis.exists(files_key("b-1"))


def test_an_archive_that_redis_refuses_does_not_hold_up_the_result(redis):
    redis.config_set("proto-max-bulk-len", 1 << 20)
    pending(bytes(2 << 20)).send(WorkerEnd(redis, Service()))
    assert CoordinatorEnd(redis, Service()).result("w").kept == KeptFiles(left_out=1)
