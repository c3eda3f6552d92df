"""A private repository is bisected, and afterwards the secrets are looked for wherever they could have gone."""

import base64
import json
import secrets
import subprocess
import sys
from contextlib import suppress
from types import SimpleNamespace

import psutil
import pytest
import requests

from benchmarks.chaos_surroundings import GitServer
from bot.service.embedded_redis import embedded_url
from demo.github.server import StandIn
from tests.support.cli import environment
from tests.support.service import running_service, until
from tests.support.trials import CHECK, Upstream
from workers.config.settings import Repo, Settings

# Not shaped like GitHub's, so that only its value can give it away.
FETCH_TOKEN = secrets.token_hex(16)


def of_children(service, look):
    found = []
    for process in psutil.Process(service.process.pid).children(recursive=True):
        with suppress(psutil.Error):
            found.append(look(process))
    return found


@pytest.fixture(scope="module", params=["app", "token"])
def aftermath(request, tmp_path_factory):
    folder, app = tmp_path_factory.mktemp("secrets"), request.param == "app"
    upstream, env = Upstream(folder / "xla.git", 1, 1), {} if app else {"XLA_BISECT_FETCH_TOKEN": FETCH_TOKEN}
    with (
        StandIn() as github,
        GitServer(folder, lambda token: token in (FETCH_TOKEN, *github.site.tokens)) as git,
    ):
        url, issue = f"{git.url}/xla.git", github.add_repo("acme/private").open_issue()
        build = f"env | tee -a {folder}/build-env; {CHECK}"
        repo = {"url": url, "upstream": url, "private": True, "executor": "local", "build": build}
        pages = {"service": {"public_pages": True}}
        with running_service(folder, github, {"acme/private": repo}, pages, workers=0, app=app, env=env) as service:
            github.send(github.events.comment(issue, "/bisect {}..{}".format(*upstream.commits)))
            until(lambda: any(each.progress.waiting_for for each in service.store.on_thread("acme/private", 1)))
            git.tokens_seen.clear()
            git.transferring.clear()
            git.flowing.clear()
            # With a mirror of its own, and carelessly given every secret.
            far = {"XLA_BISECT_STATE": str(folder / "far"), "XLA_BISECT_REDIS_URL": embedded_url(service.state)}
            worker = psutil.Process(service.spawn("worker", env=far).pid)
            until(git.transferring.is_set)
            family = [worker, *worker.children(recursive=True)]
            places = {
                "arguments": str([*of_children(service, psutil.Process.cmdline), *(p.cmdline() for p in family)]),
            }
            worker_env = str(worker.environ())
            git.flowing.set()
            [bisection] = service.store.on_thread("acme/private", 1)
            bisection = service.finished(bisection.id)
            until(lambda: not service.store.unpublished())
            places["trial logs"] = "".join(service.store.log(trial.id) for trial in bisection.trials)
            places["pages"] = "".join(requests.get(service.url + path, timeout=30).text for path in ("/", "/metrics"))
            variables = service.variables
    places["comments"] = str([(comment.body, comment.earlier_bodies) for comment in issue.bot_comments])
    files = (path for path in folder.rglob("*") if path.is_file())
    places |= {str(path): path.read_bytes().decode(errors="replace") for path in files}
    key = variables.get("XLA_BISECT_GITHUB_APP_KEY", "").splitlines()[1:2]
    writing = [github.secret, *key, *(text for text, token in github.site.tokens.items() if not token.permissions)]
    used = {token: github.site.tokens.get(token) for token in git.tokens_seen}
    return SimpleNamespace(
        app=app, bisection=bisection, places=places, worker_env=worker_env, writing=writing, used_by_worker=used
    )


@pytest.mark.slow
def test_a_private_repository_is_fetched_with_a_token_that_can_only_read(aftermath):
    assert aftermath.bisection.verdict.kind == "culprit"
    [(text, token)] = aftermath.used_by_worker.items()
    if aftermath.app:
        assert (token.permissions, token.repositories) == ({"contents": "read"}, ["private"])
    else:
        assert text == FETCH_TOKEN


def test_a_build_worker_holds_nothing_that_can_write_to_github(aftermath):
    assert [secret for secret in aftermath.writing if secret in aftermath.worker_env] == []


def test_no_secret_shows_in_logs_records_redis_pages_comments_or_arguments(aftermath):
    plain = [*aftermath.writing, *aftermath.used_by_worker]
    encoded = [base64.b64encode(f"x-access-token:{secret}".encode()).decode() for secret in plain]
    assert any("appendonly" in place for place in aftermath.places)
    assert [place for place, text in aftermath.places.items() if any(each in text for each in plain + encoded)] == []


def test_a_secret_that_a_build_prints_is_hidden_in_its_log(trials, monkeypatch):
    monkeypatch.setenv("XLA_BISECT_FETCH_TOKEN", FETCH_TOKEN)
    result = trials.run(f"echo error: {FETCH_TOKEN} ghs_{'a' * 36} https://me:hunter22@host/x; exit 1")
    assert "error: *** *** https://***@host/x" in trials.log
    assert FETCH_TOKEN not in result.model_dump_json()


def test_the_services_log_hides_secrets_and_escape_sequences():
    program = "import logging, sys, bot.service.logs as logs; logs.start_logging('web'); logging.error(sys.argv[1])"
    command = [sys.executable, "-c", program, f"a\x1b[2J {FETCH_TOKEN} redis://:hunter22@host"]
    logged = subprocess.run(command, env=environment(XLA_BISECT_FETCH_TOKEN=FETCH_TOKEN), capture_output=True).stderr
    assert json.loads(logged)["message"] == "a *** redis://***@host"


def test_a_refused_token_is_tried_again_and_not_shown(trials, git_server):
    trials.url, trials.token, git_server.admits = f"{git_server.url}/xla.git", FETCH_TOKEN, lambda token: False
    trouble = trials.run("true", private=True).trouble
    assert trouble.kind == "infrastructure" and "XLA_BISECT_FETCH_TOKEN" in trouble.reason
    assert FETCH_TOKEN not in trouble.reason + trials.log


def test_a_record_cannot_send_the_bots_token_to_another_address(threaded, git_server):
    threaded.settings = Settings(repos={"acme/plugin": Repo(url=f"{git_server.url}/real.git", private=True)})
    threaded.control(fetch_token=FETCH_TOKEN)
    threaded.submit(url=f"{git_server.url}/xla.git", private=True)
    until(git_server.transferring.is_set)
    assert git_server.tokens_seen == {""}


def test_a_public_repository_is_sent_no_token(trials, git_server):
    trials.url, trials.token = f"{git_server.url}/xla.git", FETCH_TOKEN
    trials.output("true")
    assert git_server.tokens_seen == {""}
