"""`doctor` passes a sound set-up, and gives the remedy for each fault."""

import json
from dataclasses import replace

import pytest
from redis import Redis

from bot.service.checkup import check_everything
from demo.history import History
from tests.bazel.slot import STAND_IN
from tests.support.cli import refusal, xla_bisect
from workers.config.text import to_toml
from workers.config.variables import read_variables


class Setup:
    def __init__(self, folder, upstream, github):
        self.consumer, self.config = History(folder / "consumer.git"), folder / "config.toml"
        self.consumer.commit("Pin XLA", {"XLA_PIN": upstream.commits[0]})
        pin = {"file": "XLA_PIN", "pattern": r"(\w{40})"}
        self.repo = {"url": self.consumer.path, "upstream": upstream.path, "pin": pin, "build": "true"}
        github.add_repo("acme/plugin")
        github.site.webhook_url = f"{github.url}/webhook"
        self.env = github.variables() | {"XLA_BISECT_STATE": str(folder / "state")}

    def write(self, **repo):
        self.config.write_text(to_toml({"repos": {"acme/plugin": self.repo | repo}}))
        return self.config

    def faults(self, repo=None, **variables):
        config = self.write(**repo or {"executor": "local"})
        checks = check_everything(config, replace(read_variables(self.env), **variables))
        return {check.name.removeprefix("acme/plugin: "): check.detail for check in checks if not check.ok}


@pytest.fixture
def setup(tmp_path, upstream, shared_github):
    return Setup(tmp_path, upstream, shared_github)


def only(faults, name):
    assert list(faults) == [name]
    return faults[name]


def test_a_sound_setup_passes_with_a_trial_in_a_container(setup, shell_image):
    done = xla_bisect("doctor", "--json", "--config", setup.write(image=shell_image), env=setup.env)
    report = json.loads(done.stdout)
    assert (done.returncode, report["ok"]) == (0, True), report
    assert report["checks"][-1]["detail"] == f"a trial ran in a container of {shell_image}"


def test_a_fault_fails_the_command(setup):
    done = xla_bisect("doctor", "--config", setup.write(bulid="true"), env=setup.env)
    assert done.returncode == 1 and done.stdout.startswith("FAIL  config:") and "bulid" in done.stdout


def test_no_webhook_secret(setup):
    assert "XLA_BISECT_WEBHOOK_SECRET" in only(setup.faults(webhook_secret=None), "webhook secret")


def test_a_user_of_the_command_line_needs_no_webhook_and_no_named_config(setup, tmp_path):
    setup.write(executor="local").rename(tmp_path / "xla-bisect.toml")
    done = xla_bisect("doctor", cwd=tmp_path, env={"XLA_BISECT_STATE": tmp_path / "state"})
    assert done.returncode == 0, done.stdout
    assert done.stderr.startswith(f"Using {tmp_path}/xla-bisect.toml")


def test_a_token_for_comments_needs_no_webhook_either(setup, shared_github):
    shared_github.site.webhook_url = ""
    assert setup.faults(webhook_secret=None) == {}


def test_a_preset_is_analysed_at_the_pin_each_time(setup, upstream, tmp_path):
    bazel = tmp_path / "bazel"
    bazel.write_text(f'#!/bin/sh\n{STAND_IN}echo "$XLA_COMMIT $*" >>{tmp_path}/calls\n')
    bazel.chmod(0o755)
    del setup.repo["build"]
    repo = {"executor": "local", "preset": "bazel-consumer", "variables": {"PATH": f"{tmp_path}:/usr/bin:/bin"}}
    assert setup.faults(repo) == {}
    [build] = [call for call in (tmp_path / "calls").read_text().splitlines() if " build " in call]
    assert build.startswith(upstream.commits[0]) and "--nobuild" in build

    bazel.write_text(f"#!/bin/sh\n{STAND_IN}echo \"ERROR: no such target '//a:b'\"; exit 1\n")
    assert "no such target '//a:b'" in only(setup.faults(repo), "analysis")


def test_no_github_credential(setup):
    assert "XLA_BISECT_GITHUB_TOKEN" in only(setup.faults(github_token=None), "GitHub")


def test_redis_that_forgets_or_is_down(setup, redis_server):
    with Redis.from_url(redis_server.url) as redis:
        redis.config_set("appendonly", "no")
    assert "appendonly yes" in only(setup.faults(redis_url=redis_server.url), "Redis")
    redis_server.stop()
    assert "Cannot reach Redis" in only(setup.faults(redis_url=redis_server.url), "Redis")


def test_redis_that_is_full_or_evicts(setup, redis_server):
    env = setup.env | {"XLA_BISECT_REDIS_URL": redis_server.url, "XLA_BISECT_CONFIG": setup.write(executor="local")}
    with Redis.from_url(redis_server.url) as redis:
        redis.config_set("maxmemory", "1")
        assert "Redis is full" in refusal("submit", "--repo", "acme/plugin", "--good", "a", "--bad", "b", env=env)
        assert "Redis is full" in only(setup.faults(redis_url=redis_server.url), "Redis")
        redis.config_set("maxmemory", "100mb")
        redis.config_set("maxmemory-policy", "volatile-lru")
    assert "noeviction" in only(setup.faults(redis_url=redis_server.url), "Redis")


def test_a_metric_with_no_test(setup):
    assert "no test" in only(setup.faults({"executor": "local", "metric": {"key": "seconds"}}), "commands")


def test_little_disk(setup, own_disk):
    assert "make room" in only(setup.faults(state=own_disk), "disk")


def test_docker_down(setup, engine, shell_image):
    with engine.cut():
        assert "DOCKER_HOST" in only(setup.faults({"image": shell_image}), "Docker")


def test_a_missing_image(setup, docker_client):
    assert "build it" in only(setup.faults({"image": "xla-bisect-builder:absent"}), "environment default")


def test_too_few_gpus(setup):
    assert "lower `gpus`" in only(setup.faults({"executor": "local", "gpus": 99}), "environment default")


@pytest.mark.parametrize(("pin", "remedy"), [("ab" * 20, "correct `upstream`"), (None, "XLA_PIN")])
def test_a_pin_that_is_missing_or_leads_nowhere(setup, pin, remedy):
    setup.consumer.commit("Spoil the pin", {"XLA_PIN": pin})
    assert remedy in only(setup.faults(), "pin")


def test_a_missing_tool(setup, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    setup.config.write_text("")
    checks = {check.name: check for check in check_everything(setup.config, read_variables(setup.env))}
    assert not checks["git"].ok and "install" in checks["git"].detail
