import subprocess

import pytest

from bot.github.access import access_limits, check_access
from bot.github.marker import marked
from bot.github.once import post_report
from demo.github.faults import Fault
from demo.github.server import StandIn
from demo.github.state import BOT_USER, Token
from workers.config.errors import UserError
from workers.config.variables import read_variables

NAME = "acme/plugin"


@pytest.fixture
def issue(github):
    github.site.webhook_url = f"{github.url}/webhook"
    return github.add_repo(NAME).open_issue()


def variables(github, app=False, **changes):
    return read_variables(github.variables(app) | {f"XLA_BISECT_{name}": value for name, value in changes.items()})


def test_a_workflows_token_keeps_one_comment_for_each_key(github, issue):
    github.token = "ghs_workflow"
    github.site.tokens[github.token] = Token("github-actions[bot]")
    issue.add_comment("stranger", marked("Mine", "cuda --> 12"))
    github.faults.append(Fault("taken_unanswered", "POST"))
    for body, key in [("First", "cuda --> 12"), ("Other", "cpu"), ("Second", "cuda --> 12")]:
        address = post_report(variables(github), NAME, issue.number, body, key)
    assert [comment.body.split()[0] for comment in issue.comments] == ["Mine", "Second", "Other"]
    assert address.endswith(f"#issuecomment-{issue.comments[1].id}")
    assert issue.comments[1].body.count("-->") == 1


@pytest.mark.parametrize(("token", "number", "remedy"), [("", 1, "set XLA_"), ("old", 1, "correct"), (None, 9, "name")])
def test_a_report_that_cannot_be_posted_names_the_remedy(github, issue, token, number, remedy):
    with pytest.raises(UserError, match=remedy):
        post_report(variables(github, GITHUB_TOKEN=github.token if token is None else token), NAME, number, "x", "k")


@pytest.mark.parametrize("app", [False, True])
def test_access_is_checked_without_writing(github, issue, app):
    assert check_access(variables(github, app), NAME) == []
    github.site.events.remove("workflow_run")
    [events] = check_access(variables(github, app), NAME)
    [unseen] = check_access(variables(github, app), "acme/other")
    assert "workflow_run; subscribe" in events and "acme/other" in unseen
    assert {call.method for call, _ in github.exchanges} == {"GET"}


def test_each_problem_of_access_is_named(github, issue):
    github.site.app_permissions["issues"] = "read"
    assert "`issues: write`" in check_access(variables(github, app=True), NAME)[0]
    assert "PEM" in check_access(variables(github, app=True, GITHUB_APP_KEY="not a key"), NAME)[0]
    assert "no credential" in check_access(variables(github, GITHUB_TOKEN=""), NAME)[0]
    assert "401" in check_access(variables(github, GITHUB_TOKEN="expired"), NAME)[0]
    github.site.webhook_url = f"{github.url}/another-service"
    assert "no active webhook" in check_access(variables(github), NAME)[0]
    github.faults += [Fault("forbidden", path=path) for path in ("/permission", "/runs", "/hooks")]
    assert len(check_access(variables(github), NAME)) == 3


def test_an_account_that_is_no_admin_passes_and_is_told_what_it_cannot_do(github, issue):
    issue.repo.permissions[BOT_USER] = "write"
    github.token = "github_pat_" + "a" * 30
    github.site.tokens[github.token] = Token(BOT_USER)
    assert check_access(variables(github), NAME) == []
    hooks, checks = access_limits(variables(github), NAME)
    assert "only admins" in hooks and "cannot read checks" in checks
    assert "outside collaborator" in check_access(variables(github), "acme/other")[0]


@pytest.mark.parametrize(("app", "words"), [(False, f"is now {NAME}"), (True, "was renamed")])
def test_a_repository_that_was_renamed_is_a_problem(github, issue, app, words):
    issue.repo.former_name = "acme/old"
    [problem] = check_access(variables(github, app), "acme/old")
    assert words in problem


def test_a_private_authority_is_trusted_only_when_it_is_named(tmp_path, monkeypatch):
    pem = tmp_path / "ca.pem"
    options = "-x509 -newkey ed25519 -nodes -subj /CN=github -addext subjectAltName=IP:127.0.0.1 -keyout - -out -"
    pem.write_bytes(subprocess.check_output(["openssl", "req", *options.split()], stderr=subprocess.DEVNULL))
    (github := StandIn()).use_tls(pem)
    with github:
        github.add_repo(NAME)
        assert "REQUESTS_CA_BUNDLE" in check_access(variables(github, app=True), NAME)[0]
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(pem))
        assert check_access(variables(github, app=True), NAME) == []
