import pytest

from bot.github.marker import marked
from bot.queue.requests import RequestQueue
from bot.record.bisection import Progress
from bot.record.history import History, Line, Ranking, Stretch, Subject, Suspect
from bot.record.request import Origin, Request
from demo.github.faults import Fault
from demo.github.state import APP_USER, BOT_USER
from tests.github.rig import NAME
from tests.github.world import CULPRIT
from workers.git.repository import Commit


def progress(rig, bisection, place):
    rig.change(bisection, progress=Progress(place=place))
    rig.bot.publish(bisection.id)


def suspects(world):
    ranking = Ranking(suspects=(Suspect(commit=world.xla[CULPRIT], probability=0.9, reasons=("edits kernel.cc",)),))
    stretch = Stretch(start=0, setups=(Subject(xla=world.xla[0]),))
    line = Line(url="xla", commits=[Commit(sha=sha) for sha in world.xla], stretches=[stretch], ranking=ranking)
    return History(lines={"main": line})


def names_the_culprit(rig, comment):
    return rig.world.xla[CULPRIT][:10] in comment.body


def test_progress_is_throttled_but_the_first_suspects_and_the_verdict_are_not(make_rig):
    rig = make_rig(service={"edit_seconds": 3600})
    pull, bisection = rig.start()
    [comment] = pull.bot_comments
    progress(rig, bisection, 3)
    rig.bot.tick()
    assert comment.earlier_bodies == []
    rig.change(bisection, history=suspects(rig.world))
    rig.bot.publish(bisection.id)
    progress(rig, bisection, 2)
    assert len(comment.earlier_bodies) == 1
    rig.finish(bisection)
    rig.bot.tick()
    assert (len(comment.earlier_bodies), pull.bot_comments) == (2, [comment])


def test_a_throttled_change_is_published_later_even_by_another_worker(make_rig):
    rig = make_rig(service={"edit_seconds": 0.5})
    pull, bisection = rig.start()
    progress(rig, bisection, 3)
    rig.bot = rig.new_bot()
    rig.settle()
    assert len(pull.bot_comments[0].earlier_bodies) == 1


def test_a_change_that_does_not_show_makes_no_call(rig):
    _, bisection = rig.start()
    calls = len(rig.github.exchanges)
    rig.change(bisection)
    rig.settle()
    assert len(rig.github.exchanges) == calls


@pytest.mark.parametrize("kind", ["server_error", "forbidden", "dropped", "taken_unanswered"])
def test_a_fault_on_posting_and_on_editing_still_ends_in_one_comment(rig, kind):
    rig.github.faults += [Fault(kind, "POST", "/comments$"), Fault(kind, "PATCH", times=2)]
    pull, bisection = rig.start()
    assert len(pull.bot_comments) == 1
    rig.finish(bisection)
    rig.settle()
    [comment] = pull.bot_comments
    assert names_the_culprit(rig, comment)


@pytest.mark.parametrize("kind", ["rate_limit", "secondary_limit", "too_many"])
def test_no_call_is_made_during_a_rate_limit(rig, kind):
    pull, bisection = rig.start()
    rig.github.faults.append(Fault(kind, wait=3000))
    progress(rig, bisection, 2)
    calls = len(rig.github.exchanges)
    rig.finish(bisection)
    assert rig.github.send(rig.events.comment(pull, "/bisect help")) == 202
    rig.bot.tick()
    rig.new_bot().publish(bisection.id)
    assert (len(rig.github.exchanges), len(rig.inbox)) == (calls, 1)


def test_the_verdict_is_published_when_a_rate_limit_ends(rig):
    pull, bisection = rig.start()
    rig.github.faults.append(Fault("too_many", wait=1))
    rig.finish(bisection)
    rig.settle()
    assert names_the_culprit(rig, pull.bot_comments[0])


def test_a_refusal_to_name_the_bot_does_not_make_it_a_stranger_to_its_comment(rig):
    rig.github.faults += [Fault("taken_unanswered", "POST", "/comments$"), Fault("forbidden", path="/user")]
    pull, _ = rig.start()
    assert len(pull.bot_comments) == 1


def test_a_deleted_comment_comes_back_with_the_next_edit_or_on_status(rig):
    pull, bisection = rig.start()
    pull.comments.remove(*pull.bot_comments)
    progress(rig, bisection, 2)
    pull.comments.remove(*pull.bot_comments)
    rig.say(pull, "/bisect status")
    report, status = pull.bot_comments
    assert f"#issuecomment-{report.id}" in status.body


def test_only_the_bots_own_marker_counts_and_a_late_second_copy_is_removed(rig):
    rig.github.site.page_size = 2
    pull, bisection = rig.start()
    [comment] = pull.bot_comments
    forged = pull.add_comment("stranger", marked("Mine", bisection.id))
    quoting = pull.add_comment(BOT_USER, marked(comment.body, "another"))
    pull.comments = [forged, quoting, *pull.comments[:2]]
    pull.add_comment(BOT_USER, comment.body)
    rig.finish(bisection)
    rig.settle()
    assert pull.bot_comments == [quoting, comment] and names_the_culprit(rig, comment)
    assert forged in pull.comments and forged.earlier_bodies == quoting.earlier_bodies == []


def test_a_thread_that_is_gone_is_given_up(rig):
    pull, bisection = rig.start()
    del rig.repo.threads[pull.number]
    rig.finish(bisection)
    rig.bot.publish(bisection.id)
    assert not rig.store.unpublished()


def test_a_request_with_no_thread_makes_no_call(rig):
    request = Request(repo=NAME, settings=rig.settings.repos[NAME], origin=Origin(kind="submit"), good="a", bad="b")
    bisection = RequestQueue(rig.redis).submit(rig.bot.complete(request))
    rig.finish(bisection)
    rig.bot.publish(bisection.id)
    assert rig.github.exchanges == [] and not rig.store.unpublished()


def test_an_app_keeps_one_check_run_and_renews_an_expired_token(make_rig):
    rig = make_rig(app=True)
    rig.github.faults.append(Fault("taken_unanswered", "POST", "/check-runs$"))
    pull, bisection = rig.start()
    [check] = rig.repo.checks
    assert (check.name, check.sha, check.status) == ("xla-bisect", pull.head, "queued")
    rig.github.expire_app_tokens()
    rig.finish(bisection)
    rig.settle()
    [comment] = pull.bot_comments
    assert comment.user == APP_USER and names_the_culprit(rig, comment)
    assert (rig.repo.checks, check.status, check.conclusion) == ([check], "completed", "neutral")
    rig.say(pull, "/bisect retry")
    assert [each.status for each in rig.repo.checks] == ["completed", "queued"]


def test_an_app_that_may_not_write_checks_still_comments(make_rig):
    rig = make_rig(app=True)
    del rig.github.site.app_permissions["checks"]
    pull, _ = rig.start()
    assert (len(pull.bot_comments), rig.repo.checks) == (1, [])


def test_a_token_for_fetching_reads_one_repository_and_is_replaced_before_it_runs_low(make_rig):
    rig = make_rig(app=True)
    rig.github.site.token_seconds = 600
    short_lived = rig.bot.fetch_token(NAME)
    rig.github.site.token_seconds = 3600
    fresh = rig.bot.fetch_token(NAME)
    assert short_lived != fresh == rig.bot.fetch_token(NAME)
    token = rig.github.site.tokens[fresh]
    assert (token.permissions, token.repositories) == ({"contents": "read"}, ["plugin"])


def test_a_plain_token_is_never_handed_out_or_stored_and_every_record_expires(rig):
    rig.start()
    assert rig.bot.fetch_token(NAME) is None
    keys = rig.redis.keys("xla-bisect:github:*")
    assert keys and all(rig.redis.ttl(key) > 0 for key in keys)
    assert not any(rig.github.token.encode() in rig.redis.get(key) for key in keys if rig.redis.type(key) == b"string")


def test_a_record_of_a_newer_format_is_left_as_it_is(rig):
    pull, bisection = rig.start()
    [key] = rig.redis.keys("xla-bisect:github:publication:*")
    rig.redis.set(key, '{"format": 2}')
    rig.finish(bisection)
    rig.bot.tick()
    assert rig.redis.get(key) == b'{"format": 2}' and bisection.id in rig.store.unpublished()
    assert pull.bot_comments[0].earlier_bodies == []
