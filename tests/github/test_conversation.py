import pytest

from bot.github import replies
from bot.history.ends import resolve_ends
from bot.history.sources import Sources
from bot.record.bisection import Trial
from bot.record.history import History, Subject
from bot.record.request import Request
from demo.github.faults import Fault
from demo.github.state import Job
from demo.history import git
from tests.github.rig import NAME
from tests.github.world import BAD, ERROR, GOOD, NO_SPACE, OTHER_ERROR
from workers.config.errors import UnavailableError, UserError
from workers.diagnosis import diagnose_text
from workers.trial import TrialResult


def test_a_command_gets_a_reaction_a_request_and_one_comment(rig):
    pull, bisection = rig.start()
    request = bisection.request
    assert (request.repo, request.pr, request.base, request.head) == (NAME, pull.number, pull.base, pull.head)
    assert (request.origin.kind, request.origin.user, request.trust) == ("comment", "maintainer", "trusted")
    assert (request.good, request.bad, request.target) == (None, None, None)
    assert pull.comments[0].reactions == {"eyes"}
    assert len(pull.bot_comments) == 1


def test_a_forks_pull_request_is_not_trusted(rig):
    rig.say(rig.open_pull(fork="stranger/plugin"), "/bisect")
    assert rig.only().request.trust == "fork:stranger/plugin"


@pytest.mark.parametrize("role", ["read", "none"])
def test_without_write_permission_nothing_starts_or_stops_and_one_reply_says_why(rig, role):
    pull, bisection = rig.start()
    rig.repo.permissions["visitor"] = role
    for text in ("/bisect fix", "/bisect cancel"):
        rig.say(pull, text, user="visitor")
    assert rig.only() == bisection
    assert [comment.body.count("no write permission") for comment in pull.bot_comments] == [0, 1]


def test_past_the_hourly_limit_one_reply_is_all_that_a_person_costs_but_cancel_works(make_rig):
    rig = make_rig(limits={"requests_per_hour": 1})
    pull, _ = rig.start()
    rig.say(pull, "/bisect fix")
    assert "in an hour" in pull.bot_comments[-1].body
    calls = len(rig.github.exchanges)
    rig.say(pull, "/bisect all")
    assert len(rig.github.exchanges) == calls
    rig.say(pull, "/bisect cancel")
    assert rig.only().cancelled
    rig.repo.permissions["colleague"] = "admin"
    rig.say(pull, "/bisect fix", user="colleague")
    assert len(rig.bisections()) == 2


def test_a_stranger_cannot_use_cancel_to_get_around_the_hourly_limit(make_rig):
    rig = make_rig(limits={"requests_per_hour": 1})
    pull = rig.open_pull()
    for _ in range(3):
        rig.say(pull, "/bisect cancel", user="visitor")
    calls = len(rig.github.exchanges)
    rig.say(pull, "/bisect cancel", user="visitor")
    assert len(rig.github.exchanges) == calls


def test_the_same_question_joins_and_another_gets_its_own_bisection(rig):
    pull, _ = rig.start()
    rig.say(pull, "/bisect")
    assert (len(rig.bisections()), len(pull.bot_comments), pull.comments[-1].reactions) == (1, 1, {"eyes"})
    rig.say(pull, "/bisect fix")
    rig.say(pull, "/bisect FIX")
    assert [bisection.request.mode for bisection in rig.bisections()] == ["culprit", "fix"]


@pytest.mark.parametrize(
    ("text", "reply"),
    [
        ("/bisect", replies.NEEDS_RANGE),
        ("/bisect status", replies.NOTHING_YET),
        ("/bisect retry", replies.NOTHING_YET),
        ("/bisect cancel", replies.NOTHING_RUNNING),
        ("/bisect resume", replies.NOTHING_YET),
        ("/bisect main..-x", replies.not_understood("main..-x")),
    ],
    ids=lambda value: value[:20],
)
def test_a_command_that_cannot_be_carried_out_gets_a_reply_which_triggers_nothing(rig, text, reply):
    issue = rig.repo.open_issue()
    rig.say(issue, text)
    [comment] = issue.bot_comments
    assert comment.body.startswith(reply)
    assert rig.bisections() == []
    assert rig.github.send(rig.events.comment(issue, comment.body, user=comment.user)) == 200


def test_a_running_bisection_is_not_retried(rig):
    pull, bisection = rig.start()
    rig.say(pull, "/bisect retry")
    assert pull.bot_comments[-1].body.startswith(replies.STILL_RUNNING)
    assert rig.only() == bisection


def test_a_cancel_that_overtakes_its_start_still_covers_it(rig):
    pull = rig.open_pull()
    start, cancel = rig.events.comment(pull, "/bisect"), rig.events.comment(pull, "/bisect cancel")
    rig.deliver(cancel, start)
    assert rig.bisections() == []


def test_a_late_cancel_spares_what_was_asked_after_it(rig):
    pull = rig.open_pull()
    cancel, start = rig.events.comment(pull, "/bisect cancel"), rig.events.comment(pull, "/bisect")
    rig.deliver(start, cancel)
    assert not rig.only().cancelled


def test_a_command_that_arrives_after_the_close_starts_nothing(rig):
    pull = rig.open_pull()
    start = rig.events.comment(pull, "/bisect")
    rig.deliver(rig.events.close(pull), start)
    assert rig.bisections() == []
    assert pull.bot_comments[0].body.startswith(replies.CLOSED_MEANWHILE)


def test_a_closed_pull_request_can_be_bisected_even_if_its_close_arrives_late(rig):
    pull = rig.open_pull()
    close = rig.events.close(pull)
    rig.deliver(rig.events.comment(pull, "/bisect"), close)
    assert not rig.only().cancelled


def test_a_push_that_leaves_the_pin_alone_changes_nothing(rig):
    pull, bisection = rig.start()
    rig.deliver(rig.events.push(pull, rig.world.branch(BAD, parent=pull.head)))
    assert rig.only() == bisection


def test_a_range_that_was_typed_outlives_a_new_pin(rig):
    pull = rig.open_pull()
    rig.say(pull, f"/bisect {rig.world.xla[GOOD]}..{rig.world.xla[BAD]}")
    rig.deliver(rig.events.push(pull, rig.world.branch(BAD - 1)))
    assert not rig.only().cancelled


def test_a_forks_new_pin_cancels_but_is_not_built_unasked(rig):
    pull = rig.open_pull(fork="stranger/plugin")
    rig.say(pull, "/bisect")
    rig.deliver(rig.events.push(pull, rig.world.branch(BAD - 1)))
    assert rig.only().cancelled


def test_the_target_comes_from_the_clearest_failed_job_on_any_page(rig):
    rig.github.site.page_size = 2
    pull = rig.open_pull()
    noise = [Job("docs", OTHER_ERROR, "success"), Job("old", None), Job("gate", "A job failed"), Job("cpu", NO_SPACE)]
    rig.repo.add_run("ci.yml", pull.head, *noise, Job("cuda", f"Building\n{ERROR}"), pull=pull)
    rig.say(pull, "/bisect")
    request = rig.only().request
    assert (request.origin.job, request.target.key.error) == ("cuda", ERROR)


def test_the_pin_is_the_one_that_the_failed_job_tested(rig):
    pull = rig.open_pull()
    tested = pull.head
    rig.repo.add_run("ci.yml", tested, Job("cuda", ERROR), pull=pull)
    namesake = rig.open_pull(fork="stranger/plugin")
    rig.repo.add_run("ci.yml", namesake.head, Job("cuda", OTHER_ERROR), pull=namesake).branch = pull.branch
    late_push = rig.events.push(pull, rig.world.branch(BAD - 1))
    rig.deliver(rig.events.comment(pull, "/bisect"), late_push)
    assert (rig.only().request.head, rig.only().cancelled) == (tested, False)


@pytest.mark.slow
def test_the_pull_request_is_built_as_the_merge_that_its_job_tested(rig, tmp_path):
    pull = rig.open_pull()
    tested, pull.test_merge = rig.world.merge(pull.head), rig.world.merge(pull.head)
    log = f"[command]/usr/bin/git fetch origin +{tested}:refs/remotes/pull/1/merge\n{ERROR}"
    rig.repo.add_run("ci.yml", pull.head, Job.timed_out("cuda", log), pull=pull)
    rig.say(pull, "/bisect")
    request = rig.only().request
    assert request.target.key.error == ERROR

    def trees(request):
        ends = resolve_ends(Sources(request, History(), tmp_path, lambda: None))
        return ends.base, ends.head

    assert trees(request) == (git(rig.world.consumer.path, "rev-parse", f"{tested}^"), tested)
    for useless in ("f" * 40, rig.world.merge(rig.world.branch())):
        assert trees(request.but(merge=useless)) == (pull.base, pull.head)


def test_a_jobs_name_or_address_says_which_failure_is_meant(rig):
    pull, other = rig.open_pull(), rig.open_pull(fork="stranger/plugin")
    jobs = Job("build (cuda, 3.10)", ERROR), Job("build (cpu, 3.10)", OTHER_ERROR), Job("docs", NO_SPACE)
    rig.repo.add_run("ci.yml", pull.head, *jobs, pull=pull)
    elsewhere = rig.repo.add_run("ci.yml", other.head, Job("tpu", ERROR), pull=other)
    address = f"{rig.github.url}/{NAME}/actions/runs/{elsewhere.id}/job/{elsewhere.jobs[0].id}#step:3:1"
    for text in ("CPU", "CI / build (cpu, 3.10) (pull_request)", address, "rocm", "docs"):
        rig.say(pull, f"/bisect {text}")
    asked = [(each.request.origin.job, each.request.target.key.error, each.request.head) for each in rig.bisections()]
    assert asked == [(jobs[1].name, OTHER_ERROR, pull.head), ("tpu", ERROR, pull.head)]
    unknown, machine = (comment.body for comment in pull.bot_comments[-2:])
    assert "`build (cuda, 3.10)`" in unknown and "its machine" in machine


@pytest.mark.parametrize("text", ["/bisect resume", "/bisect"])
def test_a_cancelled_bisection_goes_on_with_its_builds(rig, text):
    pull, bisection = rig.start()
    built = Trial(id="a-1", subject=Subject(xla=rig.world.xla[BAD]), slot="a", started=0, result=TrialResult())
    rig.change(bisection, trials=[built])
    rig.say(pull, "/bisect stop")
    assert rig.only().cancelled and "/bisect resume" in pull.bot_comments[0].body
    rig.say(pull, text)
    assert (rig.only().state, rig.only().trials, len(pull.bot_comments)) == ("running", [built], 1)


def test_a_tag_and_an_xla_pull_request_name_commits(rig, tmp_path):
    upstream, pull = rig.world.upstream, rig.open_pull()
    landed = upstream.commit("PR #171: Speed up")
    newest = upstream.add('Revert "PR #171: Speed up"').commit("PR #1718: Follow #171")
    git(upstream.path, "tag", "v1.0", rig.world.xla[1])
    rig.say(pull, "/bisect verify #171 v1.0..HEAD")
    request = rig.only().request
    ends = resolve_ends(Sources(request, History(), tmp_path, lambda: None))
    assert (ends.revision, ends.good, ends.bad) == (landed, rig.world.xla[1], newest)
    with pytest.raises(UserError, match="#17 has not landed"):
        resolve_ends(Sources(request.but(revision="#17"), History(), tmp_path, lambda: None))


def test_a_failure_that_has_passed_since_is_not_hunted(rig):
    pull = rig.open_pull()
    rig.repo.add_run("ci.yml", pull.head, Job("cuda", ERROR), pull=pull)
    pull.head = rig.world.branch(BAD - 1)
    rig.repo.add_run("ci.yml", pull.head, Job("cuda", "", "success"), pull=pull)
    rig.say(pull, "/bisect")
    assert (rig.only().request.head, rig.only().request.target) == (pull.head, None)


@pytest.mark.parametrize(("text", "error"), [(ERROR, ERROR), ("Build failed", None), (None, None)])
def test_a_failed_check_gives_a_target_only_if_its_text_holds_a_log(rig, text, error):
    pull = rig.open_pull()
    rig.repo.add_check("cloud-build", pull.head, text=text)
    rig.say(pull, "/bisect")
    request = rig.only().request
    assert (request.origin.job, request.target and request.target.key.error) == ("cloud-build", error)


def test_a_log_over_the_limit_is_not_read(make_rig):
    rig = make_rig(limits={"log_mb": 0.1})
    pull = rig.open_pull()
    rig.repo.add_run("ci.yml", pull.head, Job("cuda", ERROR + "\nchatter" * 5000), pull=pull)
    rig.say(pull, "/bisect")
    assert (rig.only().request.origin.job, rig.only().request.target) == ("cuda", None)


def test_auto_bisect_takes_only_failed_pin_updates_of_own_branches_and_each_pin_once(make_rig):
    rig = make_rig(repo={"auto_bisect": True})

    def fail(pull, log=ERROR):
        rig.deliver(rig.events.run(rig.repo.add_run("ci.yml", pull.head, Job("cuda", log), pull=pull)))

    fail(rig.open_pull(fork="stranger/plugin"))
    fail(rig.open_pull(pin=GOOD))
    fail(pull := rig.open_pull(), NO_SPACE)
    assert rig.bisections() == []
    fail(pull)
    rig.finish(rig.only())
    pull.head = rig.world.branch(BAD, parent=pull.head)
    fail(pull)
    assert (rig.only().request.origin.kind, rig.only().request.pr) == ("auto", pull.number)


def test_a_failed_pin_update_starts_nothing_unless_the_repository_opted_in(make_rig):
    rig = make_rig(repo={"nightly": ["cloud-build"]})
    rig.deliver(rig.events.check(rig.repo.add_check("cloud-build", rig.open_pull().head)))
    assert rig.bisections() == []


def test_complete_fills_in_a_pull_request_and_keeps_a_given_target(rig):
    pull = rig.open_pull(fork="stranger/plugin")
    rig.repo.add_run("ci.yml", pull.head, Job("cuda", ERROR), pull=pull)
    bare = Request(repo=NAME, settings=rig.settings.repos[NAME], pr=pull.number)
    full = rig.bot.complete(bare)
    assert (full.base, full.head, full.trust) == (pull.base, pull.head, "fork:stranger/plugin")
    assert (full.origin.thread, full.target.key.error) == (pull.number, ERROR)
    given = diagnose_text(OTHER_ERROR)
    assert rig.bot.complete(bare.model_copy(update={"target": given})).target == given


def test_complete_tells_a_missing_pull_request_from_a_passing_fault(rig):
    request = Request(repo=NAME, settings=rig.settings.repos[NAME], pr=404)
    rig.github.faults.append(Fault("server_error"))
    with pytest.raises(UnavailableError):
        rig.bot.complete(request)
    with pytest.raises(UserError, match="has no pull request 404") as error:
        rig.bot.complete(request)
    assert not isinstance(error.value, UnavailableError)


def test_a_revoked_fetch_token_does_not_lose_a_push(make_rig, git_server, github):
    rig = make_rig(app=True, repo={"url": f"{git_server.url}/consumer.git", "private": True})
    git_server.admits = lambda token: token in github.site.tokens
    pull, _ = rig.start()
    del github.site.tokens[rig.bot.fetch_token(NAME)]
    rig.deliver(rig.events.push(pull, rig.world.branch(BAD - 1)))
    assert [bisection.cancelled for bisection in rig.bisections()] == [True, False]
