"""Each trigger and command, through one running service: the receiver, Redis and the workers."""

import pytest

from demo.github.state import Job
from tests.github.world import BAD, CULPRIT, ERROR, FIX, GOOD, World
from tests.support.service import running_service, until

PASS = Job("cuda", "", "success")
NIGHTLIES = ("workflow", "head", "check", "status")


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    world = World(tmp_path_factory.mktemp("world"))
    world.landed = world.land(BAD)
    return world


@pytest.fixture(scope="module")
def service(shared_github, world, tmp_path_factory):
    options = {
        "environments": {"old": {"variables": {"OLD": "1"}}},
        "tests": {"smoke": {"command": 'test "$OLD" = 1'}},
    }
    nightly = {"nightly": ["nightly.yml", "nightly-*"], "nightly_commit_pattern": r"XLA commit: (\w+)"}
    repos = {
        "acme/plugin": world.settings(**options),
        "acme/auto": world.settings(auto_bisect=True),
        "acme/endless": world.settings(build="sleep 600"),
        **{f"acme/{name}": world.settings(**nightly) for name in NIGHTLIES},
    }
    shared_github.site.page_size = 2
    for name in repos:
        shared_github.add_repo(name)
    with running_service(tmp_path_factory.mktemp("service"), shared_github, repos) as service:
        yield service


@pytest.fixture
def github(shared_github, service):
    return shared_github


def send(github, *deliveries):
    assert [github.send(delivery) for delivery in deliveries] == [202] * len(deliveries)


def open_pull(github, world, repo="acme/plugin"):
    return github.add_repo(repo).open_pull(world.base, world.branch())


def on(service, thread):
    return service.store.on_thread(thread.repo.name, thread.number)


def published(service, find):
    """The bisection that `find` gives, once it has ended and GitHub has heard of that."""

    def done():
        bisection = find()
        return (
            bisection if bisection and bisection.verdict and bisection.id not in service.store.unpublished() else None
        )

    return until(done)


def ended(service, thread, rounds=0):
    return published(service, lambda: next((b for b in on(service, thread) if len(b.earlier_rounds) == rounds), None))


def nightly_of(service, repo):
    def find():
        bisections = (service.store.find(summary.id) for summary in service.store.recent(100))
        return next((bisection for bisection in bisections if bisection.request.repo == repo.name), None)

    return published(service, find)


def assert_names(thread, bisection, kind, commit):
    verdict = bisection.verdict
    assert (verdict.kind, verdict.commit and verdict.commit.sha) == (kind, commit), verdict.reason
    [comment] = thread.bot_comments
    assert commit in comment.body


@pytest.mark.slow
def test_bisect_hunts_the_failed_jobs_error_and_retry_does_it_again_in_the_same_comment(service, github, world):
    pull = open_pull(github, world)
    pull.repo.add_run("ci.yml", pull.head, PASS, PASS, Job("expired", None), Job("build", ERROR), pull=pull)
    send(github, github.events.comment(pull, "It fails.\r\n/Bisect"))
    first = ended(service, pull)
    assert_names(pull, first, "culprit", world.xla[CULPRIT])
    assert first.request.target.key.error == ERROR
    send(github, github.events.comment(pull, "/bisect retry"))
    again = ended(service, pull, rounds=1)
    assert_names(pull, again, "culprit", world.xla[CULPRIT])
    assert again.id == first.id and again.builds >= 2


@pytest.mark.parametrize(
    ("text", "kind", "position"),
    [
        ("{good}..{bad}", "culprit", CULPRIT),
        ("verify {culprit}", "confirmed", CULPRIT),
        ("fix", "fix", FIX),
        ("all workaround", "culprit", CULPRIT),
        ("env=old test=smoke", "culprit", CULPRIT),
    ],
)
@pytest.mark.slow
def test_each_question_ends_in_its_answer(service, github, world, text, kind, position):
    pull = open_pull(github, world)
    pull.repo.add_run("ci.yml", pull.head, Job("expired", None), pull=pull)
    text = text.format(good=world.xla[GOOD + 1][:8], bad=world.xla[BAD][:8], culprit=world.xla[CULPRIT][:8])
    send(github, github.events.comment(pull, f"/bisect {text}"))
    assert_names(pull, ended(service, pull), kind, world.xla[position])


@pytest.mark.slow
def test_a_range_on_an_issue(service, github, world):
    issue = github.add_repo("acme/plugin").open_issue()
    send(github, github.events.comment(issue, f"/bisect {world.xla[GOOD]}..{world.xla[BAD]}"))
    assert_names(issue, ended(service, issue), "culprit", world.xla[CULPRIT])


def test_a_commit_that_is_on_no_branch_of_upstream_is_never_built(service, github, world):
    stray = world.upstream.commit("Unreviewed", {"broken": ERROR}, "refs/pull/1/head", world.xla[GOOD])
    pull = open_pull(github, world)
    send(github, github.events.comment(pull, f"/bisect verify {stray}"))
    bisection = ended(service, pull)
    assert bisection.verdict.setup_error and bisection.trials == []


def test_help_status_join_and_cancel(service, github, world):
    pull = open_pull(github, world, "acme/endless")
    send(github, github.events.comment(pull, "/bisect"))
    until(lambda: pull.bot_comments and on(service, pull)[0].running)
    send(github, *(github.events.comment(pull, f"/bisect {text}") for text in ("", "help", "status", "cancel")))
    assert ended(service, pull).cancelled and len(on(service, pull)) == 1
    report, help_text, status = pull.bot_comments
    assert "maintainer" in report.body and "/bisect verify" in help_text.body and str(report.id) in status.body


def test_a_new_pin_supersedes_and_closing_cancels(service, github, world):
    pull = open_pull(github, world, "acme/endless")
    send(github, github.events.comment(pull, "/bisect"))
    until(lambda: pull.bot_comments)
    send(github, github.events.push(pull, world.branch(BAD - 1)))
    until(lambda: "superseded" in pull.bot_comments[0].body)
    new, old = on(service, pull)
    assert (old.cancelled, new.cancelled, new.request.head) == (True, False, pull.head)
    send(github, github.events.close(pull))
    until(lambda: "was closed" in pull.bot_comments[-1].body)
    assert len(pull.bot_comments) == 2 and on(service, pull)[0].cancelled


@pytest.mark.slow
def test_failed_ci_on_a_pin_update_is_bisected_unasked(service, github, world):
    pull = open_pull(github, world, "acme/auto")
    send(github, github.events.run(pull.repo.add_run("ci.yml", pull.head, Job("cuda", ERROR), pull=pull)))
    assert_names(pull, ended(service, pull), "culprit", world.xla[CULPRIT])


@pytest.mark.slow
def test_a_failed_nightly_is_reported_on_the_guilty_pull_request_until_it_is_green_again(service, github, world):
    pull = open_pull(github, world, "acme/workflow")
    pull.merged_as, pull.state, repo = world.landed, "closed", pull.repo
    repo.add_run("nightly.yml", world.base, PASS)
    matrix = [Job(f"cuda {version}", ERROR) for version in range(10)]
    send(github, *(github.events.run(repo.add_run("nightly.yml", world.landed, *matrix)) for _ in range(2)))
    assert_names(pull, nightly_of(service, repo), "culprit", world.xla[CULPRIT])
    send(github, github.events.run(repo.add_run("nightly.yml", world.landed, PASS)))
    until(lambda: "green again" in pull.bot_comments[0].body)
    assert (len(pull.bot_comments), repo.issues) == (1, [])


@pytest.mark.slow
def test_a_nightly_of_xlas_head_is_reported_in_a_tracking_issue(service, github, world):
    repo = github.add_repo("acme/head")
    repo.add_run("nightly.yml", world.base, Job("cuda", f"XLA commit: {world.xla[GOOD + 1]}", "success"))
    failed = repo.add_run("nightly.yml", world.base, Job("cuda", f"XLA commit: {world.xla[BAD + 1]}\n{ERROR}"))
    send(github, github.events.run(failed))
    bisection = nightly_of(service, repo)
    assert_names(*repo.issues, bisection, "culprit", world.xla[CULPRIT])


@pytest.mark.slow
def test_a_nightly_check_with_no_log(service, github, world):
    repo = github.add_repo("acme/check")
    repo.add_check("nightly-cuda (project)", world.base, "success")
    send(github, github.events.check(repo.add_check("nightly-cuda (project)", world.landed)))
    bisection = nightly_of(service, repo)
    assert_names(*repo.issues, bisection, "culprit", world.xla[CULPRIT])


@pytest.mark.slow
def test_a_nightly_status_that_never_passed(service, github, world):
    repo = github.add_repo("acme/status")
    send(github, github.events.status(repo.add_status("nightly-cuda", world.landed)))
    bisection = nightly_of(service, repo)
    assert bisection.request.base is None
    assert_names(*repo.issues, bisection, "culprit", world.xla[CULPRIT])
