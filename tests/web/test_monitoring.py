from prometheus_client.parser import text_string_to_metric_families

from tests.web.records import proven, searching, trial
from workers.host.gpus import Gpu
from workers.host.slot import SlotStatus


def test_health_follows_redis(site, redis_server):
    assert site.get("/healthz", {}).status_code == 200
    redis_server.stop()
    assert {site.get(path).status_code for path in ("/healthz", "/metrics", "/")} == {503}
    redis_server.start()
    assert site.get("/healthz", {}).status_code == 200


def test_a_redis_that_cannot_store_is_not_healthy(site, redis):
    redis.config_set("maxmemory", 1)
    assert site.get("/healthz", {}).status_code == 503


def test_metrics_count_what_is_in_redis_and_name_nothing(site):
    for bisection in (proven("done"), searching("waiting"), searching("busy", trials=[trial(3, "running")])):
        site.store.save(bisection)
    gpus = (Gpu(uuid="GPU-1", model="NVIDIA H100", minor=0),)
    site.worker.announce(SlotStatus(name="builder-1", gpus=gpus, trial="t3"))
    site.worker.announce(SlotStatus(name="builder-2", gpus=gpus, runs_locally=False, engine_down=True))
    text = site.get("/metrics", {}).text
    samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
    assert {(s.name.removeprefix("xla_bisect_"), *s.labels.values()): s.value for s in samples if s.value} == {
        ("bisections", "queued"): 1,
        ("bisections", "running"): 1,
        ("workers", "busy"): 1,
        ("workers", "no_docker"): 1,
        ("gpus",): 1,
        ("stored_bisections",): 3,
        ("waiting_reports",): 3,
        ("verdicts_total", "culprit"): 1,
        ("builds_total",): 2,
        ("build_seconds_total",): 800,
    }
    assert "acme" not in text and "builder" not in text


def test_each_trials_time_counts_once_even_if_it_ends_after_the_verdict(site):
    bisection = proven(trials=[trial(0, "passed", gpu_seconds=1.5, waited_seconds=4), trial(2, "running")])
    site.store.save(bisection)
    bisection.trials[1:] = [trial(2, "cancelled", gpu_seconds=2), trial(3, "failed", gpu_seconds=9, reused_from="a-1")]
    site.store.save(bisection)
    site.store.save(bisection)
    lines = set(site.get("/metrics", {}).text.splitlines())
    totals = {"build": 800.0, "gpu": 3.5, "waited": 4.0}
    assert {f"xla_bisect_{name}_seconds_total {total}" for name, total in totals.items()} <= lines
