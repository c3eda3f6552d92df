"""No commit is named before its proof has been repeated, and results that disagree are set aside."""

from dataclasses import replace
from pathlib import Path

import pytest

import bot
from benchmarks.blame import bisection_of, xla_bisect
from benchmarks.hazards import ACCIDENT, Hazards, mixed, plain
from benchmarks.scripted import FIRST_TREE, Reply, number_of
from bot.record.request import Origin
from tests.support.bisecting import TARGET
from tests.support.scripted import ELSE, FAIL, PASS, SKIP, along, bisect

WRONG_SUM = Reply(1, "FAILED t.py::test_dot - AssertionError: wrong sum")


def unless(odd, reply, usual):
    """A step that gives `reply` whenever `odd(call)`, and otherwise follows the table `usual`."""
    return lambda call: reply if odd(call) else along(usual)(call)


def holds_in_order(wanted, items):
    items = iter(items)
    return all(each in items for each in wanted)


@pytest.mark.parametrize("slots", [1, 3])
@pytest.mark.parametrize("step", ["build", "test"])
@pytest.mark.parametrize("culprit", [1, 6, 7, 12])
def test_one_slot_sees_the_commit_fail_its_parent_pass_and_the_commit_fail_twice_more(culprit, step, slots):
    answer = bisect(12, slots=slots, **{step: {culprit: FAIL if step == "build" else WRONG_SUM}})
    seen = [(at, outcome) for at, outcome, slot in answer.tried("outcome", "slot") if slot == answer["proven_on"]]
    assert answer.named == ("culprit", culprit)
    fails, passes = (culprit, "failed"), (culprit - 1, "passed")
    assert holds_in_order([fails, passes, fails, fails], seen)
    assert "the commit failed and its parent passed, in this order: fail pass fail fail" in answer.text


@pytest.mark.parametrize("cached", [True, False])
@pytest.mark.parametrize("seed", range(6))
def test_a_proof_builds_no_further_commit_and_is_as_long_as_its_cost_allows(seed, cached):
    bisection = bisection_of(replace(plain(seed), cached=cached))
    repeated = {trial.subject for trial in bisection.trials if trial.repeat}
    assert repeated <= {trial.subject for trial in bisection.trials if not trial.repeat}
    assert bisection.verdict.proof_order in (["FPFFFFPPFPPFP"] if cached else ["FPFF", "FPFFF", "FPFFFF"])


@pytest.mark.parametrize("log", [None, TARGET])
@pytest.mark.parametrize("step", ["build", "test"])
@pytest.mark.parametrize(("period", "phase"), [(2, 0), (2, 1), (3, 0), (3, 1), (3, 2), (4, 1)])
def test_a_machine_that_fails_in_a_rhythm_convicts_nobody(period, phase, step, log):
    quick = {name: lambda call: Reply(seconds=0.1) for name in {"build", step}}
    quick[step] = lambda call: replace(FAIL if call.builds % period == phase else PASS, seconds=0.1)
    assert bisect(16, log=log, **quick)["commit"] is None


def test_a_failure_that_does_not_last_to_the_bad_end_is_not_reproduced():
    answer = bisect(12, build={2: FAIL, 10: PASS}, log=TARGET, suspect=2)
    assert (answer.named, answer.tried()) == (("not_reproduced", None), [(12,)])


def test_a_log_that_the_bot_fetched_shows_the_bad_end():
    origin = Origin(kind="auto", job_url="https://ci.example/job/1")
    answer = bisect(12, build={2: FAIL}, log=TARGET, suspect=2, origin=origin)
    assert answer.named == ("culprit", 2) and set(answer.tried()) == {(1,), (2,)}


@pytest.mark.parametrize("lull", [1, 2])
@pytest.mark.parametrize("cached", [True, False])
def test_a_patch_is_no_cure_where_the_failure_stopped_by_itself(lull, cached):
    verdict = bisection_of(Hazards(0, culprit=9, lull=lull, cached=cached)).verdict
    # In the longer lull the bad end itself is seen to pass, which leaves nothing to cure.
    assert [tried.outcome for tried in verdict.workarounds] == (["fails"] if lull == 1 else [])


@pytest.mark.parametrize("pins", [[0, 0, 64, 64, 64], [0, 32, 32, 64, 64]])
@pytest.mark.parametrize("own_culprit", range(1, 5))
def test_a_slowdown_in_the_consumers_own_code_is_found_there(pins, own_culprit):
    verdict = bisection_of(Hazards(0, "test", pins=pins, own_culprit=own_culprit, slower_by=50)).verdict
    assert (verdict.repository, number_of(verdict.commit.sha)) == ("consumer", FIRST_TREE + own_culprit)
    assert verdict.good_side.subject.xla == verdict.bad_side.subject.xla and 45 < verdict.slowdown.size < 55


def test_a_commit_that_no_tree_builds_both_sides_of_is_not_named():
    verdict = bisection_of(Hazards(0, "test", pins=[0, 64], own_culprit=1, api_change=20)).verdict
    assert (verdict.kind, verdict.commit, number_of(verdict.together.sha)) == ("range", None, 20)


@pytest.mark.parametrize("odd", [4, 5])
def test_a_partial_fix_is_proven_too(odd):
    moved = Reply(1, TARGET.replace("gpu.cc", "rocm.cc"))
    build = failing_at_first(odd, 1, FAIL if odd == 5 else moved, {0: FAIL, 5: moved})
    partial = bisect(12, build=build, log=TARGET, mode="fix")["partial_fix"]
    assert partial is None or number_of(partial["commit"]) == 5


def test_only_the_proof_makes_a_commit_that_can_be_named():
    root = Path(bot.__file__).parent
    makers = {path.parent for path in root.rglob("*.py") if "Proven(" in path.read_text()}
    assert makers == {root / "inquiry" / "proof"}


@pytest.mark.parametrize("accident", [FAIL, ELSE])
@pytest.mark.parametrize("log", [None, TARGET])
@pytest.mark.parametrize("fluke", [1, 2, 3, 4, 5])
def test_one_failed_build_misleads_nobody(fluke, log, accident):
    def odd(call):
        return call.builds == fluke

    assert bisect(12, build=unless(odd, accident, {9: FAIL}), log=log).named == ("culprit", 9)
    assert bisect(12, build=unless(odd, accident, {}), log=log).named == ("not_reproduced", None)


def failing_at_first(commit, times, reply, usual):
    """A build that gives `reply` the first so many times at one commit, and otherwise follows the table `usual`."""
    accidents = [reply] * times
    return lambda call: accidents.pop() if call.at == commit and accidents else along(usual)(call)


@pytest.mark.parametrize("error", [ACCIDENT, "error: Connection reset by peer"])
def test_a_learnt_error_that_usually_comes_from_outside_must_show_more_often(error):
    assert bisect(12, build=failing_at_first(12, 4, Reply(1, error), {})).named == ("not_reproduced", None)
    assert bisect(12, build={9: Reply(1, error)}).named == ("culprit", 9)
    asked_for = bisect(12, build={9: Reply(1, error)}, log=error)
    assert asked_for.named == ("culprit", 9) and asked_for["proof_order"] == "FPFFF"


def test_a_network_error_at_one_commit_raises_the_repeats_at_another():
    build = failing_at_first(4, 3, FAIL, {9: FAIL})
    answer = bisect(
        12, build=unless(lambda call: call.at == 10, Reply(1, ACCIDENT), {0: build}), log=TARGET, suspect=11
    )
    assert answer.named == ("culprit", 9) and len(answer["proof_order"]) >= 13


def on_gpu(uuid, test):
    """The test step `test`, on the GPU that `uuid(call)` names."""
    return lambda call: replace(test(call), gpus=(uuid(call),))


@pytest.mark.slow
def test_slots_that_share_a_gpu_share_a_proof_and_save_builds():
    def answers(uuid):
        return [bisect(32, slots=3, test=on_gpu(uuid, along({culprit: WRONG_SUM}))) for culprit in range(1, 33)]

    shared, apart = answers(lambda call: "GPU-1"), answers(lambda call: f"GPU-{call.slot}")
    for culprit, answer in enumerate(shared, 1):
        first, last = (answer["proven_on"].split("+")[end] for end in (0, -1))
        proof = [(culprit, "failed", first), (culprit - 1, "passed", last), (culprit, "failed", last)]
        seen = [(number_of(trial.subject.xla), trial.outcome, trial.slot) for trial in answer.bisection.trials]
        assert answer.named == ("culprit", culprit) and holds_in_order(proof, seen)
    assert sum(answer["builds"] for answer in shared) < sum(answer["builds"] for answer in apart)
    assert not any("+" in answer["proven_on"] for answer in apart)


@pytest.mark.parametrize("worker", range(3))
@pytest.mark.parametrize("since", range(1, 10))
@pytest.mark.slow
def test_a_slot_that_breaks_convicts_nobody_through_a_shared_gpu(worker, since):
    test = unless(lambda call: call.slot == worker and call.builds >= since, WRONG_SUM, {29: WRONG_SUM})
    assert bisect(32, slots=3, test=on_gpu(lambda call: "GPU-1", test)).named == ("culprit", 29)


def test_one_failed_test_run_is_not_reproduced_and_is_said_to_be_a_fluke():
    answer = bisect(4, test=unless(lambda call: call.runs == 1, WRONG_SUM, {}))
    assert answer.named == ("not_reproduced", None) and "not believed" in answer["notes"][0]
    assert answer["trials"][0]["doubted"]


@pytest.mark.parametrize("step", ["build", "test"])
def test_a_machine_that_breaks_is_named_and_no_commit(step):
    answer = bisect(16, **{step: unless(lambda call: call.builds >= 3, FAIL, {15: FAIL})})
    assert answer.named == ("inconclusive", None) and "slot-1 was odd" in answer["reason"]


@pytest.mark.parametrize("step", ["build", "test"])
@pytest.mark.parametrize("during", [range(1, 3), range(3, 6)])
def test_the_search_goes_on_once_a_machine_has_healed(step, during):
    answer = bisect(32, **{step: unless(lambda call: call.builds in during, FAIL, {29: FAIL})})
    assert answer.named == ("culprit", 29) and "slot-1 was odd" in answer.text


@pytest.mark.parametrize("accident", [FAIL, ELSE])
@pytest.mark.parametrize("step", ["build", "test"])
@pytest.mark.parametrize("worker", [0, 1])
def test_a_worker_that_fails_everything_is_left_out(worker, step, accident):
    answer = bisect(32, slots=2, **{step: unless(lambda call: call.slot == worker, accident, {29: FAIL})})
    assert (answer.named, answer["proven_on"]) == (("culprit", 29), f"slot-{2 - worker}")


def test_a_test_that_was_skipped_clears_no_commit():
    skipped = Reply(untested="the test test_dot was skipped")
    answer = bisect(16, test={3: WRONG_SUM, 6: skipped, 13: WRONG_SUM}, log=WRONG_SUM.text, suspect=13)
    assert answer.named == ("culprit", 3) and "Where the test test_dot was skipped" in answer.text


def test_passes_that_only_come_from_bazels_cache_end_the_search_with_the_remedy():
    ran = set()

    def test(call):
        cached, _ = call.at in ran, ran.add(call.at)
        return WRONG_SUM if call.at >= 3 else Reply(untested="Bazel answered from its cache" if cached else None)

    answer = bisect(4, test=test)
    assert answer["commit"] is None and "--nocache_test_results" in answer.text and answer["runs"] < 200


def test_with_no_log_a_mended_failure_far_from_a_skipped_bad_end_is_not_the_target():
    assert bisect(64, build={8: FAIL, 38: PASS, 42: SKIP}).named == ("range", None)
    answer = bisect(64, build={8: ELSE, 36: PASS, 39: FAIL, 42: SKIP})
    assert answer.named == ("culprit", 39) and "a bad end that was skipped" in answer.text


@pytest.mark.parametrize(("log_has", "noted"), [("4096.0", True), ("0.00011", False)])
def test_numbers_that_differ_from_the_logs_are_noted(log_has, noted):
    error = "FAILED t.py::test_dot - AssertionError: Max absolute difference: {}".format
    answer = bisect(8, test={2: Reply(1, error("0.0001"))}, log=error(log_has))
    assert answer.named == ("culprit", 2) and ("The numbers differ" in answer.text) == noted


def measuring(cost, drift=lambda call: 0):
    return {
        "test": lambda call: Reply(value=along({0: 100} | cost)(call) + drift(call) + call.runs * 7 % 5),
        "repo": {"metric": {"pattern": "(x)"}},
    }


@pytest.mark.parametrize(
    "drift", [lambda call: 20 * (call.runs > 8), lambda call: call.runs / 2], ids=["step", "steady"]
)
def test_a_machine_that_gets_slower_convicts_nobody(drift):
    answer = bisect(8, **measuring({}, drift))
    assert answer["commit"] is None and "slot-1" in answer.text


def test_a_real_slowdown_is_found_beside_a_machine_that_got_slower():
    answer = bisect(16, **measuring({13: 130}, lambda call: 60 * (call.runs > 8)))
    assert answer.named == ("culprit", 13) and len(answer["breaks"]) == 1


def test_a_slow_worker_convicts_nobody():
    assert bisect(16, slots=2, **measuring({13: 130}, lambda call: 60 * call.slot)).named == ("culprit", 13)


@pytest.mark.parametrize(
    ("cost", "rollbacks"), [({3: 170, 10: 100, 14: 130}, None), ({3: 130, 10: 100, 14: 130}, {3: 10})]
)
def test_a_slowdown_that_was_undone_is_not_the_answer(cost, rollbacks):
    answer = bisect(16, rollbacks=rollbacks, **measuring(cost))
    assert [number_of(found["commit"]) for found in answer["breaks"]] == [14]


@pytest.mark.slow
def test_mixed_hazards_name_no_innocent_commit():
    drawn = [mixed(seed) for seed in range(5000, 5030)]
    results = list(map(xla_bisect, drawn))
    assert not any(result.is_wrong(hazards) for result, hazards in zip(results, drawn, strict=True))
    findable = [result.named is not None for result, hazards in zip(results, drawn, strict=True) if hazards.findable]
    assert sum(findable) >= 0.9 * len(findable)


def test_a_range_that_is_reverted_does_not_explain_the_bad_end():
    answer = bisect(20, build={2: ELSE, 3: FAIL, 13: PASS, 18: FAIL}, log=TARGET, reverts={3: 13})
    assert answer.named == ("culprit", 18)


def test_a_revert_that_cannot_be_judged_is_not_said_to_have_failed():
    answer = bisect(12, build={3: FAIL, 12: ELSE}, log=TARGET, reverts={3: 12})
    assert "may not be what breaks the bad end" in answer.text
    assert "did not cure" not in answer.text


@pytest.mark.parametrize("seed", range(3))
def test_a_cured_commit_is_not_blamed_for_the_flake_that_remains(seed):
    hazards = Hazards(seed, "test", good_rate=0.15, rolled_back=range(20, 40), log=True)
    assert bisection_of(hazards).verdict.commit is None


def test_verify_tries_a_parent_again_that_failed_another_way():
    accidents = [ELSE]

    def build(call):
        return FAIL if call.at >= 7 else accidents.pop() if accidents else PASS

    assert bisect(12, build=build, log=TARGET, revision=7).named == ("confirmed", 7)


def test_verify_looks_past_a_test_that_always_failed():
    always = "FAILED t.py::test_b - ValueError: y"
    before = Reply(1, f"t.py::test_b FAILED\nt.py::test_dot PASSED\n{always}")
    after = Reply(1, f"t.py::test_b FAILED\nt.py::test_dot FAILED\n{always}\n{WRONG_SUM.text}")
    assert bisect(12, test={0: before, 7: after}, revision=7).named == ("confirmed", 7)


@pytest.mark.parametrize("step", ["build", "test"])
@pytest.mark.parametrize("accidents", [1, 2])
def test_a_revert_that_fails_by_accident_does_not_convict_what_it_reverted(accidents, step):
    began = []

    def reply(call):
        if call.at == 9 and not began:
            began.append(call.builds)
        is_odd = began and call.builds < began[0] + accidents
        return FAIL if is_odd else along({4: FAIL, 9: PASS, 13: FAIL})(call)

    answer = bisect(16, log=TARGET, suspect=4, rollbacks={4: 9}, **{step: reply})
    assert answer.named == ("culprit", 13)


def test_a_slowdown_whose_revert_cannot_be_measured_is_not_named():
    slower = measuring({3: 130, 11: 100, 12: 130})
    answer = bisect(16, rollbacks={3: 10}, build={10: ELSE, 14: PASS}, **slower)
    assert answer.named == ("range", None) and {3, 12} <= set(answer.candidates)


def test_a_build_that_fails_every_other_time_in_two_ways_convicts_nobody():
    def build(call):
        return FAIL if call.builds % 2 else ELSE if call.at == 9 else PASS

    assert bisect(16, build=build, log=TARGET, suspect=9)["commit"] is None


@pytest.mark.parametrize("culprit", range(1, 9))
def test_a_builds_proof_has_four_repeats_however_the_search_ended(culprit):
    trials = bisection_of(Hazards(0, culprit=culprit, cached=False)).trials
    assert sum(trial.repeat for trial in trials) == 4


@pytest.mark.parametrize("seed", [102096, 106589])
def test_what_noise_leaves_of_a_slowdown_that_was_undone_is_no_step(seed):
    assert xla_bisect(hazards := mixed(seed)).named == hazards.culprit


def test_a_revert_that_is_slow_by_accident_leads_on_to_the_lasting_slowdown():
    accidents = [30] * 8
    slower = measuring({3: 130, 10: 100, 12: 130}, lambda call: accidents.pop() if call.at == 10 and accidents else 0)
    assert bisect(16, rollbacks={3: 10}, **slower).named == ("culprit", 12)
