"""The files of deploy/, each checked by the tool that reads it."""

import json
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from bot.github.access import APP_PERMISSIONS
from bot.github.events import EVENT_NAMES
from tests.deploy.stack import REPO, Stack
from tests.support.cli import ROOT
from tests.support.images import TOOLS, require
from workers.config.loading import load_settings

DEPLOY = ROOT / "deploy"


def test_the_app_asks_for_exactly_what_the_bot_uses():
    manifest = json.loads((DEPLOY / "github-app.json").read_text())
    assert manifest["default_permissions"] == APP_PERMISSIONS | {"metadata": "read"}
    assert sorted(manifest["default_events"]) == sorted(EVENT_NAMES)


def test_actionlint_accepts_the_workflow():
    actionlint = TOOLS / "actionlint/bin/actionlint"
    require(actionlint.exists(), "actionlint is not installed; run .ci/install")
    done = subprocess.run([actionlint, *DEPLOY.glob("*-workflow.yml")], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


@pytest.mark.parametrize("unit", ["xla-bisect.service", "xla-bisect-worker@.service"])
def test_systemd_accepts_the_unit(unit, tmp_path):
    require(shutil.which("systemd-analyze"), "systemd is not installed")
    # It insists that the program exists.
    text = (DEPLOY / "systemd" / unit).read_text().replace("/opt/xla-bisect/bin", str(Path(sys.executable).parent))
    (tmp_path / unit).write_text(text)
    done = subprocess.run(["systemd-analyze", "verify", tmp_path / unit], capture_output=True, text=True)
    assert (done.returncode, [line for line in done.stderr.splitlines() if "xla-bisect" in line]) == (0, [])


def test_configure_gives_an_apps_key_to_the_control_worker_alone(docker_client, github, tmp_path):
    stack, app = Stack(tmp_path), github.variables(app=True)
    key = app.pop("XLA_BISECT_GITHUB_APP_KEY").strip()
    (tmp_path / "key.pem").write_text(key)
    (tmp_path / "ca.pem").write_text("authorities")
    done = stack.configure(
        REPO, **app, XLA_BISECT_GITHUB_APP_KEY_FILE=tmp_path / "key.pem", CA_BUNDLE=tmp_path / "ca.pem"
    )
    assert done.returncode == 0 and github.secret not in done.stdout
    assert stat.S_IMODE((stack.folder / ".env").stat().st_mode) == 0o600
    assert list(load_settings(stack.folder / "settings/xla-bisect.toml").repos) == [REPO]
    services = yaml.safe_load(stack.compose("config"))["services"]
    assert [name for name, service in services.items() if key in service["environment"].values()] == ["control"]
    trusted = {
        services[name]["environment"][key]
        for name, key in [("control", "REQUESTS_CA_BUNDLE"), ("worker", "GIT_SSL_CAINFO")]
    }
    assert trusted == {"/etc/xla-bisect/ca.pem"} and (stack.folder / "settings/ca.pem").read_text() == "authorities"


def test_configure_gives_a_remote_caches_key_to_the_build_workers_alone(docker_client, tmp_path):
    stack = Stack(tmp_path)
    stack.configure(REPO, XLA_BISECT_GITHUB_TOKEN="token", REMOTE_CACHE_HEADER="x-api-key=abc")
    services = yaml.safe_load(stack.compose("config"))["services"]
    assert [name for name, service in services.items() if "x-api-key=abc" in str(service)] == ["worker"]


def test_configure_never_replaces_secrets(docker_client, tmp_path):
    stack = Stack(tmp_path)
    stack.configure(REPO, XLA_BISECT_GITHUB_TOKEN="first")
    again = stack.configure(REPO, XLA_BISECT_GITHUB_TOKEN="second")
    assert again.returncode == 2 and "exists already" in again.stderr
    assert "'first'" in (stack.folder / ".env").read_text()


@pytest.mark.parametrize(
    ("repo", "token", "remedy"),
    [("plugin", "token", "OWNER/NAME"), (REPO, "", "XLA_BISECT_GITHUB_TOKEN"), (REPO, "it's", "single quote")],
)
def test_configure_refuses_in_one_line_and_writes_nothing(docker_client, tmp_path, repo, token, remedy):
    stack = Stack(tmp_path)
    done = stack.configure(repo, XLA_BISECT_GITHUB_TOKEN=token)
    [line] = done.stderr.splitlines()
    assert done.returncode == 2 and remedy in line
    assert not (stack.folder / ".env").exists()
