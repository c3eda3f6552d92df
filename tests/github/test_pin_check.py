"""A pull request that moves the pin is told what will break, without a build."""

import pytest

from bot.github.events import PIN_CHECK_NAME
from demo.github.faults import Fault
from demo.history import git
from tests.github.world import GOOD
from tests.support.damage import garble, mirrored
from tests.support.service import until
from workers.git.mirror import open_source

MOVED = '#include "xla/hlo/logdet.h"'


def checked(rig, *deliveries):
    rig.deliver(*deliveries)
    until(lambda: rig.bot.check_pins() or not rig.redis.exists("xla-bisect:github:pin-checks:due"))


def test_a_certain_finding_gets_annotations_suggestions_and_one_comment_that_a_push_corrects(make_rig):
    rig, files = make_rig(app=True, repo={"check_pins": True}), [f"op{number}.cc" for number in range(51)]
    pull = rig.repo.open_pull(*rig.world.move_header(files), fork="stranger/plugin")
    pull.diffs = {"op1.cc": "@@ -1,1 +1,2 @@", "op2.cc": "@@ -9,1 +9,2 @@"}
    rig.github.faults.append(Fault("server_error", "POST", "/check-runs"))
    checked(rig, rig.events.opened(pull))
    [check], [comment] = rig.repo.checks, pull.bot_comments
    assert (check.name, check.sha, check.conclusion) == (PIN_CHECK_NAME, pull.head, "failure")
    assert sorted(each["path"] for each in check.annotations) == sorted(files)
    assert f"Suggested change:\n{MOVED}" in check.annotations[0]["message"] and f"+{MOVED}" in comment.body

    def push(changes):
        checked(rig, rig.events.push(pull, rig.world.consumer.commit("More", changes, "refs/heads/update")))

    push({"notes": "still broken"})
    [suggestion] = pull.review_comments
    assert suggestion["path"] == "op1.cc" and suggestion["body"].startswith(f"```suggestion\n{MOVED}\n```")
    push(dict.fromkeys(files, MOVED))
    assert (rig.repo.checks[-1].conclusion, pull.bot_comments) == ("success", [comment])
    assert comment.body.startswith("### No break") and rig.bisections() == []


def test_a_token_sets_a_status_which_is_no_failure_to_bisect_and_other_pull_requests_get_no_comment(make_rig):
    rig = make_rig(repo={"check_pins": True})
    same_pin, clean, broken = (
        rig.open_pull(GOOD),
        rig.open_pull(),
        rig.repo.open_pull(*rig.world.move_header(["op.cc"])),
    )
    checked(rig, *map(rig.events.opened, (same_pin, clean, broken)))
    assert [(each.sha, each.conclusion) for each in rig.repo.statuses] == [
        (clean.head, "success"),
        (broken.head, "failure"),
    ]
    assert [len(pull.comments) for pull in (same_pin, clean, broken)] == [0, 0, 1]
    rig.say(broken, "/bisect")
    assert rig.only().request.origin.job is None


def test_a_pin_that_xla_lacks_is_said_in_the_check_run(make_rig):
    rig = make_rig(app=True, repo={"check_pins": True})
    head = rig.world.consumer.commit("Update the pin", {"XLA_PIN": "f" * 40}, "refs/heads/update", rig.world.base)
    checked(rig, rig.events.opened(rig.repo.open_pull(rig.world.base, head)))
    [check] = rig.repo.checks
    assert check.conclusion == "neutral" and "not a commit" in check.output["summary"]


def test_the_button_that_runs_it_again_makes_a_new_check_run_also_for_a_fork(make_rig):
    rig = make_rig(app=True, repo={"check_pins": True})
    checked(rig, rig.events.opened(rig.repo.open_pull(*rig.world.move_header(["op.cc"]), fork="stranger/plugin")))
    checked(rig, rig.events.check(rig.repo.checks[0], "rerequested"))
    assert [(each.name, each.conclusion) for each in rig.repo.checks] == [(PIN_CHECK_NAME, "failure")] * 2


@pytest.mark.parametrize("file", ["XLA_PIN", "op.cc"])
def test_a_damaged_mirror_neither_silences_the_check_nor_is_blamed_on_the_pull_request(make_rig, tmp_path, file):
    url = (tmp_path / "consumer.git").as_uri()
    rig = make_rig(app=True, repo={"check_pins": True, "url": url})
    base, head = rig.world.move_header(["op.cc"])
    open_source(url, tmp_path / "state")
    garble(mirrored(tmp_path / "state", git(rig.world.consumer.path, "rev-parse", f"{head}:{file}")))
    checked(rig, rig.events.opened(rig.repo.open_pull(base, head)))
    [check] = rig.repo.checks
    assert check.conclusion == "failure" and [each["path"] for each in check.annotations] == ["op.cc"]
