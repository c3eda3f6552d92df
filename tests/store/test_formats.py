"""`samples/` holds a record of each released format. A sample is never edited: a new format gets a new one."""

import gzip
import json
import os
import time
from pathlib import Path

import pytest

from bot.coordinator import lifecycle
from bot.record.bisection import Bisection
from bot.record.request import Request
from bot.record.verdict import Verdict
from bot.report.comment import render_comment
from bot.report.data import render_json
from bot.store.base import Summary
from bot.store.folder_store import FolderStore
from bot.store.format import parse_record
from bot.store.redis_store import RedisStore
from tests.support.service import until
from workers.config.errors import UserError
from workers.config.settings import DAY, Repo, Service
from workers.queue.channel import WorkerEnd
from workers.queue.connection import key
from workers.queue.outbox import PendingResult, flush_outbox
from workers.system.folders import write_atomically
from workers.trial import TrialResult, TrialSpec

SAMPLES = Path(__file__).parent / "samples"
MODELS = {"bisection": Bisection, "summary": Summary, "result": TrialResult, "spec": TrialSpec, "outbox": PendingResult}


def holds(whole, part):
    """Later releases may add fields, and must keep every one. They write their own format number."""
    if isinstance(part, dict):
        return all(name in whole and holds(whole[name], part[name]) for name in part.keys() - {"format"})
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


@pytest.mark.parametrize("kind", MODELS)
def test_every_released_format_opens_whole(kind):
    for sample in [SAMPLES / f"{kind}-1.json", *SAMPLES.glob(f"{kind}-[2-9].json")]:
        stored = sample.read_text()
        assert holds(parse_record(MODELS[kind], stored, kind).model_dump(mode="json"), json.loads(stored))


def test_a_stored_bisection_still_tells_its_verdict():
    bisection = parse_record(Bisection, (SAMPLES / "bisection-1.json").read_text(), "sample")
    answer = render_json(bisection)
    assert (answer["verdict"], answer["title"]) == ("culprit", "Change 3")
    assert answer["commit"] in render_comment(bisection).splitlines()[0]


class Folder:
    def __init__(self, state):
        self.store, self._records = FolderStore(state), state / "bisections"

    def write(self, name, text):
        (self._records / f"{name}.json").write_text(text)
        self.age(name)

    def read(self, name):
        return (self._records / f"{name}.json").read_text()

    def age(self, name):
        os.utime(self._records / f"{name}.json", (0, 0))

    def prune(self):
        self.store.prune(Service())


class InRedis:
    def __init__(self, redis):
        self.store, self._redis = RedisStore(redis), redis
        self.prune = self.store.prune

    def write(self, name, text):
        self._redis.set(key("bisection", name), text)

    def read(self, name):
        return self._redis.get(key("bisection", name)).decode()

    def age(self, name):
        """A record's age in Redis is the time of its verdict."""


@pytest.fixture(params=["folder", "redis"])
def place(request, tmp_path):
    return Folder(tmp_path) if request.param == "folder" else InRedis(request.getfixturevalue("redis"))


def finished(place, days_ago):
    bisection = lifecycle.submit(place.store, Request(settings=Repo()))
    bisection.verdict, bisection.finished = Verdict(kind="not_reproduced"), time.time() - days_ago * DAY
    place.store.save(bisection)
    if days_ago:
        place.age(bisection.id)
    return bisection.id


@pytest.mark.parametrize(("text", "remedy"), [('{"format": 4, "new": true}', "upgrade"), ('{"format": 1', "damaged")])
def test_a_newer_or_damaged_record_is_refused_and_left_as_it_is(place, text, remedy):
    name = finished(place, days_ago=400)
    place.write(name, text)
    for change in (lambda: lifecycle.retry(place.store, name), lambda: lifecycle.cancel(place.store, name, "why")):
        with pytest.raises(UserError, match=remedy):
            change()
    place.prune()
    assert place.read(name) == text


def test_records_are_kept_only_for_their_time(place):
    old, recent = finished(place, days_ago=400), finished(place, days_ago=0)
    place.prune()
    assert place.store.find(old) is None
    assert [summary.id for summary in place.store.recent(10)] == [recent]


def test_the_control_worker_drops_old_records_by_itself(threaded, redis):
    old = finished(InRedis(redis), days_ago=400)
    threaded.control()
    until(lambda: threaded.store.find(old) is None, 30)


def test_run_drops_old_records_by_itself(bench):
    old = finished(place := Folder(bench.folder / "state"), days_ago=400)
    bench.xla(1)
    bench.run()
    assert place.store.find(old) is None


def test_a_newer_workers_unsent_result_is_left_for_it(tmp_path, redis):
    newer = json.dumps(json.loads((SAMPLES / "outbox-1.json").read_text()) | {"format": 4})
    (tmp_path / "outbox.json").write_text(newer)
    flush_outbox(tmp_path, WorkerEnd(redis, Service()))
    assert (tmp_path / "outbox.json").read_text() == newer and redis.keys() == []


def test_logs_and_reusable_results_in_a_folder_are_kept_only_for_their_time(tmp_path):
    store = FolderStore(tmp_path)
    old, recent = ((f"{digit * 12}-1", digit * 32) for digit in "01")
    for trial, reuse_key in (old, recent):
        write_atomically(store.log_path(trial), gzip.compress(b"text"))
        store.remember(reuse_key, TrialResult(reuse_key=reuse_key))
    for path in tmp_path.glob("*/0*"):
        os.utime(path, (time.time() - 3 * DAY,) * 2)
    store.prune(Service(log_days=2))
    assert [(store.log(trial), store.recall(reuse_key)) for trial, reuse_key in (old, recent)] == [
        (None, None),
        ("text", TrialResult(reuse_key=recent[1])),
    ]


def test_logs_and_reusable_results_in_redis_expire(redis):
    retention = Service(log_days=2)
    WorkerEnd(redis, retention).put_log("trial", b"text")
    RedisStore(redis, retention).remember("key", TrialResult())
    assert [round(redis.ttl(name) / DAY) for name in redis.scan_iter()] == [2, 2]
