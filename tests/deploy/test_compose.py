"""The whole stack on a real engine, from `configure` to the bot's comment."""

import json
import os
import re
import secrets

import pytest
import requests

from demo.history import History
from tests.deploy.image import build_settings
from tests.deploy.stack import REPO, Stack
from tests.support.cli import ROOT
from tests.support.service import until

pytestmark = [pytest.mark.timeout(1800), pytest.mark.slow]

SIZE, CULPRIT = 12, 7
SECRETS = {f"XLA_BISECT_{name}": secrets.token_hex(16) for name in ("GITHUB_TOKEN", "WEBHOOK_SECRET", "PAGE_TOKEN")}
CREDENTIALS = SECRETS | {"XLA_BISECT_GITHUB_URL": "http://github:8000"}
CONFIG = """
[repos."{repo}"]
url = "git://github/consumer.git"
upstream = "git://github/xla.git"
pin = {{ file = "XLA_PIN", pattern = "([0-9a-f]{{40}})" }}
image = "{image}"
network = false
# A build in the worker's own container is skipped, and so can prove nothing.
build = '[ ! -e /opt/xla-bisect ] || exit 125; sleep 1; ! cat "$XLA_DIR/error" 2>/dev/null'

[service]
url = "https://bisect.example.com"
edit_seconds = 1
"""


def write_histories(folder):
    upstream, consumer = History(folder / "xla.git"), History(folder / "consumer.git")
    for position in range(SIZE + 1):
        error = {"error": "xla/tile.cc:3:5: error: 'Tile' was not declared in this scope\n"}
        upstream.add(f"Change {position}", {"version": str(position)} | (error if position == CULPRIT else {}))
    xla = upstream.write()
    base = consumer.commit("Pin XLA", {"XLA_PIN": xla[0]})
    return xla, base, consumer.commit("Update the pin", {"XLA_PIN": xla[-1]}, "refs/pull/1/head", base)


def github_service(image, repositories, base, head):
    return {
        "image": image,
        "user": f"{os.getuid()}:{os.getgid()}",
        "init": True,
        "depends_on": ["redis"],
        "working_dir": "/source",
        "command": ["python", "-B", "-m", "tests.deploy.github_container", REPO, base, head],
        "environment": CREDENTIALS,
        "volumes": [f"{repositories}:/repositories:ro", *(f"{ROOT / n}:/source/{n}:ro" for n in ("demo", "tests"))],
    }


@pytest.fixture(scope="module")
def stack(docker_client, shell_image, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stack")
    stack = Stack(folder)
    stack.xla, base, head = write_histories(folder / "repositories")
    assert stack.configure(REPO, **CREDENTIALS).returncode == 0
    (stack.folder / "settings/xla-bisect.toml").write_text(CONFIG.format(repo=REPO, image=shell_image))
    github = github_service(stack.name, folder / "repositories", base, head)
    stack.override({"redis": {"build": build_settings(docker_client)}, "github": github})
    try:
        stack.compose("up", "--detach", "--build")
        yield stack
    finally:
        stack.compose("down", "--volumes", "--timeout", "10")
        for image in docker_client.images.list(stack.name):
            docker_client.images.remove(image.tags[0])


@pytest.fixture(scope="module")
def address(stack):
    return f"http://{stack.compose('port', 'receiver', '8080').strip()}"


@pytest.fixture(scope="module")
def github_saw(stack, docker_client, address):
    """The delivery's status and the comments, once the verdict is published."""

    def published():
        metrics = get(f"{address}/metrics")
        return re.search(r"verdicts_total\S+ 1", metrics) and "xla_bisect_waiting_reports 0" in metrics

    try:
        until(published, 300)
    finally:
        print(stack.compose("logs", "--no-color"))
    [github] = stack.containers(docker_client, "github")
    return json.loads(github.logs(stderr=False).splitlines()[-1])


def first_line(comment):
    return comment.strip().splitlines()[0]


def get(url, **options):
    try:
        return requests.get(url, timeout=30, **options).text
    except requests.ConnectionError:
        return ""


def test_a_signed_delivery_ends_in_one_comment_that_names_the_culprit(stack, github_saw, address):
    [comment] = github_saw["comments"]
    assert github_saw["status"] == 202
    assert stack.xla[CULPRIT][:10] in first_line(comment)
    assert 'xla_bisect_verdicts_total{verdict="culprit"} 1.0' in get(f"{address}/metrics")


def test_both_workers_ran_trials_and_logged_the_bisection(stack, docker_client, github_saw):
    logs = [map(json.loads, worker.logs().splitlines()) for worker in stack.containers(docker_client, "worker")]
    first, second = ({line.get("bisection") for line in log} - {None} for log in logs)
    assert len(first) == 1 and first == second


def test_the_comment_links_to_a_page_that_the_receiver_opens(stack, github_saw, address):
    path = re.search(r"https://bisect.example.com(/bisections/\w+\?key=\w+)", github_saw["comments"][0])[1]
    assert stack.xla[CULPRIT][:10] in get(address + path)
    assert requests.get(address + path.partition("?")[0], timeout=30).status_code == 401


def test_every_health_check_passes(stack, docker_client):
    def states():
        return [c.attrs["State"]["Health"]["Status"] for c in stack.containers(docker_client) if "github" not in c.name]

    until(lambda: "starting" not in states())
    assert states() == ["healthy"] * 5


def test_secrets_are_in_no_arguments_or_logs_and_workers_have_none_of_githubs(stack, docker_client, github_saw):
    password = (stack.folder / ".env").read_text().partition("REDIS_PASSWORD='")[2].partition("'")[0]
    for container in stack.containers(docker_client):
        visible = container.exec_run(["sh", "-c", "cat /proc/[0-9]*/cmdline"]).output + container.logs()
        assert not [secret for secret in (password, *SECRETS.values()) if secret.encode() in visible]
    for worker in stack.containers(docker_client, "worker"):
        assert not [secret for secret in SECRETS.values() if secret in json.dumps(worker.attrs)]


def test_redis_wants_its_password(stack, docker_client):
    [redis] = stack.containers(docker_client, "redis")
    assert b"NOAUTH" in redis.exec_run(["env", "-u", "REDISCLI_AUTH", "redis-cli", "ping"]).output


def test_records_outlive_redis_and_the_health_route_tells_of_the_gap(stack, docker_client, github_saw, address):
    [redis] = stack.containers(docker_client, "redis")
    redis.stop()
    assert requests.get(f"{address}/healthz", timeout=60).status_code == 503
    redis.start()
    until(lambda: get(f"{address}/healthz") == "ok")
    token = {"Authorization": f"Bearer {SECRETS['XLA_BISECT_PAGE_TOKEN']}"}
    assert stack.xla[CULPRIT][:10] in get(address, headers=token)
