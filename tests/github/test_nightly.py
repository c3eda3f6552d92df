from dataclasses import replace

import pytest

from bot.record.history import Aftermath
from demo.github.faults import Fault
from demo.github.state import Job, Token
from tests.github.world import BAD, ERROR, GOOD, NO_SPACE, OTHER_ERROR
from workers.git.repository import Commit

PASS = Job("cuda", "", "success")


@pytest.fixture
def rig(make_rig):
    names = ["nightly.yml", "weekly.yml", "nightly-*-cuda"]
    return make_rig(repo={"nightly": names, "nightly_commit_pattern": r"XLA commit: (\S+)"})


def night(rig, *jobs, workflow="nightly.yml"):
    return rig.events.run(rig.repo.add_run(workflow, rig.world.land(BAD), *jobs))


def test_a_failure_is_bisected_from_the_last_pass_and_nothing_is_said_before_the_verdict(rig):
    rig.github.site.page_size = 1
    rig.repo.add_run("nightly.yml", rig.world.base, PASS)
    last_pass = rig.repo.add_run("nightly.yml", rig.world.land(GOOD), PASS)
    rig.repo.add_run("weekly.yml", rig.world.land(GOOD), PASS)
    failed = rig.repo.add_run("nightly.yml", rig.world.land(BAD), PASS, Job("rocm", ERROR))
    rig.repo.add_run("nightly.yml", rig.world.land(GOOD), PASS)
    rig.deliver(rig.events.run(failed))
    request = rig.only().request
    assert (request.base, request.head, request.good, request.bad) == (last_pass.sha, failed.sha, None, None)
    assert (request.origin.kind, request.origin.job, request.target.key.error) == ("nightly", "rocm", ERROR)
    assert rig.calls("POST") == []


def test_ten_jobs_and_ten_nights_with_one_signature_make_one_bisection_and_one_report(rig):
    rig.deliver(night(rig, *(Job(f"cuda {line}", ERROR.replace(":3:", f":{line + 1}:")) for line in range(10))))
    assert rig.only().request.base is None
    rig.finish(rig.only())
    rig.deliver(*(night(rig, Job("cuda", ERROR)) for _ in range(9)), night(rig, Job("cuda", None)))
    [issue] = rig.repo.issues
    assert (len(rig.bisections()), len(issue.comments)) == (1, 1)


def test_two_signatures_make_two_bisections_in_one_tracking_issue(rig):
    rig.deliver(night(rig, Job("cuda", ERROR), Job("cpu", OTHER_ERROR), Job("gate", "A job failed")))
    rig.github.faults.append(Fault("taken_unanswered", "POST", "/issues$"))
    for bisection in rig.bisections():
        rig.finish(bisection)
    rig.settle()
    [issue] = rig.repo.issues
    assert len(issue.comments) == 2


@pytest.mark.parametrize("knows_its_name", [True, False])
def test_a_closed_tracking_issue_or_a_strangers_copy_of_it_is_not_used(rig, knows_its_name):
    if not knows_its_name:
        rig.github.site.tokens["ghs_installation"] = Token("other-app[bot]")
        rig.variables = replace(rig.variables, github_token="ghs_installation")
        rig.bot = rig.new_bot()
    rig.deliver(night(rig, Job("cuda", ERROR), Job("cpu", OTHER_ERROR)))
    first, second = rig.bisections()
    rig.finish(first)
    rig.settle()
    rig.repo.issues[0].state = "closed"
    rig.repo.open_issue(user="stranger", body=rig.repo.issues[0].body)
    rig.finish(second)
    rig.settle()
    assert [len(issue.comments) for issue in rig.repo.issues] == [1, 0, 1]


def test_a_failure_of_the_infrastructure_starts_nothing(rig):
    rig.deliver(night(rig, Job("cuda", NO_SPACE), Job("gate", "A job failed"), Job("cpu", ERROR, "cancelled")))
    assert rig.bisections() == []


@pytest.mark.parametrize("in_consumer", [False, True])
def test_the_report_goes_to_the_merged_pull_request_that_brought_the_culprit_in(rig, in_consumer):
    rig.deliver(night(rig, Job("cuda", ERROR)))
    landed = rig.only().request.head
    unmerged, merged = rig.repo.open_pull(rig.world.base, landed), rig.open_pull()
    merged.merged_as, merged.state = landed, "closed"
    if in_consumer:
        rig.finish(rig.only(), repository="consumer", commit=Commit(sha=landed))
    else:
        rig.finish(rig.only(), aftermath=Aftermath(brought_in_by=landed))
    rig.settle()
    assert (len(merged.comments), unmerged.comments, rig.repo.issues) == (1, [], [])


def test_green_is_said_when_every_red_nightly_has_passed_and_a_relapse_is_new(rig):
    rig.deliver(night(rig, Job("cuda", ERROR)), night(rig, Job("cuda", ERROR), workflow="weekly.yml"))
    rig.finish(rig.only())
    rig.deliver(night(rig, PASS))
    [report] = rig.repo.issues[0].comments
    assert "green again" not in report.body
    rig.github.faults.append(Fault("server_error", "PATCH"))
    rig.deliver(night(rig, PASS, workflow="weekly.yml"))
    assert report.body.startswith("**The nightly is green again**")
    rig.deliver(night(rig, Job("cuda", ERROR)))
    assert len(rig.bisections()) == 2


def test_a_failure_that_arrives_after_the_next_pass_starts_nothing(rig):
    failure, success = night(rig, Job("cuda", ERROR)), night(rig, PASS)
    rig.deliver(success, failure)
    assert rig.bisections() == []


def test_a_pass_that_arrives_after_the_next_failure_is_not_green_again(rig):
    success, failure = night(rig, PASS), night(rig, Job("cuda", ERROR))
    rig.deliver(failure, success)
    rig.finish(rig.only())
    rig.settle()
    assert "green again" not in rig.repo.issues[0].comments[0].body


def test_a_job_that_builds_xlas_head_gives_the_range_in_its_logs(rig):
    good, bad = rig.world.xla[GOOD], rig.world.xla[BAD]
    night(rig, Job("cpu", f"XLA commit: {'f' * 40}", "success"), Job("cuda", f"XLA commit: {good}", "success"))
    rig.deliver(night(rig, Job("cuda", f"XLA commit: --upload-pack=x\nXLA commit: {bad}\n{ERROR}")))
    assert (rig.only().request.good, rig.only().request.bad) == (good, bad)


def test_checks_without_a_log_make_one_bisection_from_the_commit_where_they_last_passed(rig):
    names = ["nightly-3-10-cuda (project)", "nightly-3-11-cuda (project)"]
    rig.repo.add_check(names[0], rig.world.base, "success")
    rig.repo.add_check("lint", rig.world.land(GOOD), "success")
    head = rig.world.land(BAD)
    rig.deliver(*(rig.events.check(rig.repo.add_check(name, head)) for name in names))
    request = rig.only().request
    assert (request.base, request.head, request.target) == (rig.world.base, head, None)


def test_a_pass_beyond_the_commits_that_are_searched_is_remembered(rig):
    rig.deliver(rig.events.status(rig.repo.add_status("nightly-12-cuda", rig.world.base, "success")))
    for _ in range(70):
        rig.world.consumer.add("Unrelated")
    rig.deliver(rig.events.status(rig.repo.add_status("nightly-12-cuda", rig.world.land(BAD))))
    assert rig.only().request.base == rig.world.base


def test_a_nightlys_name_on_a_commit_off_the_default_branch_is_not_a_nightly(rig):
    head = rig.open_pull(fork="stranger/plugin").head
    check, status = rig.repo.add_check("nightly-12-cuda", head), rig.repo.add_status("nightly-12-cuda", "f" * 40)
    rig.deliver(rig.events.check(check), rig.events.status(status))
    assert rig.bisections() == []


def test_a_nightly_can_be_retried_where_it_was_reported(rig):
    rig.deliver(night(rig, Job("cuda", ERROR)))
    rig.finish(rig.only())
    rig.settle()
    rig.say(rig.repo.issues[0], "/bisect retry")
    assert (len(rig.only().earlier_rounds), len(rig.repo.issues[0].bot_comments)) == (1, 1)


def test_a_job_that_ran_out_of_time_is_a_failure_and_one_that_was_stopped_is_not(rig):
    stopped = Job("cuda", "##[error]The operation was canceled.", "cancelled")
    rig.deliver(night(rig, stopped))
    assert rig.bisections() == []
    rig.deliver(night(rig, stopped, Job.timed_out("tpu", "[ RUN      ] Collectives.AllReduce")))
    assert (rig.only().request.origin.job, rig.only().request.target) == ("tpu", None)


def test_the_attempt_that_failed_is_read_and_not_the_one_that_runs_now(rig):
    failed = night(rig, Job("cuda", NO_SPACE))
    rig.repo.runs[0].run_again(Job("cuda", None, None))
    rig.deliver(failed)
    assert rig.bisections() == []


def test_a_manual_run_is_neither_a_failing_nightly_nor_its_last_pass(rig):
    rig.repo.add_run("nightly.yml", rig.world.base, PASS)
    manual = rig.repo.add_run("nightly.yml", rig.world.land(GOOD), PASS)
    by_job = rig.repo.add_run("other.yml", rig.world.land(BAD), Job("nightly-12-cuda", OTHER_ERROR))
    pushed = rig.repo.add_run("nightly.yml", rig.world.land(BAD), Job("cuda", ERROR))
    manual.event, by_job.event, pushed.event = "workflow_dispatch", "workflow_dispatch", "push"
    rig.deliver(rig.events.check(by_job.check_of(by_job.jobs[0])), rig.events.run(pushed))
    assert rig.only().request.base == rig.world.base
