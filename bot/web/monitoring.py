"""`/healthz` and `/metrics`. Both are read from Redis on each request, so every receiver gives the same answer."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import get_args

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from redis import Redis
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from bot.github.inbox import Inbox
from bot.queue.redis_fleet import RedisFleet
from bot.record.verdict import Kind
from bot.store.redis_store import RedisStore
from bot.web.workers import WORKER_STATES, worker_state
from workers.config.settings import Settings
from workers.queue.connection import key


def monitoring_routes(redis: Redis, settings: Settings) -> list[Route]:
    """The routes of `/healthz` and `/metrics`."""
    collector = _ServiceCollector(redis, settings)

    def health(_: Request) -> Response:
        # A Redis that is full, read-only or unable to save still answers a ping, but loses deliveries.
        redis.set(key("health"), 1, ex=60)
        return PlainTextResponse("ok")

    def metrics(_: Request) -> Response:
        return Response(generate_latest(collector), media_type=CONTENT_TYPE_LATEST)

    return [Route("/healthz", health), Route("/metrics", metrics)]


class _ServiceCollector(Collector):
    """Gives only counts. The route needs no token, so it must name no repository, commit or machine."""

    def __init__(self, redis: Redis, settings: Settings) -> None:
        self._store = RedisStore(redis)
        self._fleet = RedisFleet(redis, settings.service)
        self._inbox = Inbox(redis, settings)

    def collect(self) -> Iterator[Metric]:
        active = Counter(summary.state for summary in self._store.summaries(self._store.active_ids()))
        slots = self._fleet.slots()
        workers = Counter(map(worker_state, slots))
        yield _by_state("bisections", "Unfinished bisections", {s: active[s] for s in ("queued", "running")})
        yield _by_state("workers", "Build workers", {state: workers[state] for state in WORKER_STATES})
        yield _gauge("gpus", "GPUs that build workers can use", len({gpu.uuid for slot in slots for gpu in slot.gpus}))
        yield _gauge("stored_bisections", "Bisections in the store", self._store.count())
        yield _gauge("waiting_events", "GitHub events accepted and not yet handled", len(self._inbox))
        yield _gauge("waiting_reports", "Bisections whose comment is out of date", len(self._store.unpublished()))

        totals = self._store.totals()
        verdicts = CounterMetricFamily("xla_bisect_verdicts", "Finished bisections", labels=["verdict"])
        for kind in get_args(Kind):
            verdicts.add_metric([kind], totals.get(f"verdict:{kind}", 0))
        yield verdicts
        yield CounterMetricFamily("xla_bisect_builds", "Builds of finished bisections", totals.get("builds", 0))
        yield CounterMetricFamily("xla_bisect_test_runs", "Test runs of finished bisections", totals.get("runs", 0))

        spent = self._store.total_time()
        yield CounterMetricFamily("xla_bisect_build_seconds", "Time that trials spent building", spent.build_seconds)
        yield CounterMetricFamily("xla_bisect_gpu_seconds", "Time that trials held each GPU", spent.gpu_seconds)
        yield CounterMetricFamily(
            "xla_bisect_waited_seconds", "Time that trials waited for a GPU or in Slurm's queue", spent.waited_seconds
        )


def _gauge(name: str, meaning: str, value: int) -> Metric:
    return GaugeMetricFamily(f"xla_bisect_{name}", meaning, value)


def _by_state(name: str, meaning: str, counts: Mapping[str, int]) -> Metric:
    family = GaugeMetricFamily(f"xla_bisect_{name}", meaning, labels=["state"])
    for state, count in counts.items():
        family.add_metric([state], count)
    return family
