from dataclasses import replace
from statistics import mean

import pytest

from benchmarks.farm import Farm
from benchmarks.histories import ROWS, History, deterministic, pointing_at
from bot.search import Observation, Outcome, Question, SearchSlot, decide

both_kinds_of_target = pytest.mark.parametrize("repeatable", [False, True], ids=["build", "test"])


def passes(position, times=1):
    return [Observation(position, Outcome.PASS)] * times


def fails(position, times=1):
    return [Observation(position, Outcome.FAIL)] * times


def foreseen(positions):
    return [Observation(position, Outcome.SKIP, foreseen=True) for position in positions]


def flat(size):
    return [1 / size] * size


@both_kinds_of_target
@pytest.mark.parametrize("weight", [0.55, 0.9, 1.0])
@pytest.mark.parametrize("culprit", [1, 40, 600, 1150, 1200])
def test_a_right_suspect_takes_two_builds(repeatable, weight, culprit):
    farm = Farm(History(1200, culprit, prior=pointing_at(1200, culprit, weight)), repeatable=repeatable)
    answer = farm.search()
    assert (answer.kind, answer.candidates) == ("boundary", (culprit,))
    assert sorted(farm.built) == [culprit - 1, culprit]


@pytest.mark.parametrize("suspect", [15, 140, 200, 275])
def test_a_strong_suspect_of_a_build_failure_goes_before_its_parent(suspect):
    question = Question(281, pointing_at(281, suspect, 0.9), repeatable=False)
    [probe] = decide(question, fails(281), [SearchSlot(near=281)]).probes
    assert probe.position == suspect


@pytest.mark.parametrize("culprit", [30, 200, 410])
def test_one_of_three_suspects_takes_at_most_four_builds(culprit):
    prior = [0.3 if position in (30, 200, 410) else 0.0002 for position in range(1, 501)]
    answer = Farm(History(500, culprit, prior=prior), repeatable=False).search()
    assert answer.candidates == (culprit,)
    assert answer.builds <= 4


def test_a_commit_that_the_prior_rules_out_is_still_found():
    assert Farm(History(128, 17, prior=pointing_at(128, 90, 1.0))).search().candidates == (17,)


def test_the_prior_does_not_shorten_the_proof():
    for runs in range(1, 14):
        seen = passes(49, runs) + fails(50, runs)
        steered = decide(Question(128, pointing_at(128, 50, 0.999), repeatable=True), seen, [])
        assert steered.conclusion == decide(Question(128, repeatable=True), seen, []).conclusion
        assert runs > 3 or steered.conclusion is None
    assert steered.conclusion.position == 50


@pytest.mark.parametrize(
    ("row", "most_builds"),
    [(name, 6 if ROWS[name](History(128, 1)).culprit is None else 12) for name in ROWS],
)
def test_simulated_histories_get_the_right_answer_in_few_builds(row, most_builds):
    histories = [ROWS[row](deterministic(128, seed)) for seed in range(12)]
    answers = [Farm(history).search() for history in histories]
    assert all(answer.is_right(history) for answer, history in zip(answers, histories, strict=True))
    assert mean(answer.builds for answer in answers) <= most_builds


@pytest.mark.parametrize(("rate", "kind"), [(0, "not_reproduced"), (1, "already_broken"), (0.3, "flaky")])
@pytest.mark.parametrize("size", [1, 128])
def test_with_nothing_to_find_the_verdict_says_why(rate, kind, size):
    answer = Farm(History(size, None, good_rate=rate, prior=flat(size))).search()
    assert (answer.kind, answer.candidates) == (kind, ())


def test_without_a_log_the_last_buildable_commit_goes_first():
    decision = decide(Question(100, target_known=False), foreseen(range(60, 101)), [SearchSlot()])
    assert [probe.position for probe in decision.probes] == [59]


def test_without_a_log_a_passing_bad_end_is_rerun_where_it_was_built():
    question = Question(100, repeatable=True, target_known=False)
    decision = decide(question, passes(100, 4), [SearchSlot(), SearchSlot(near=100, holds=True)])
    assert {probe.position: probe.slot for probe in decision.probes}[100] == 1


@both_kinds_of_target
def test_failures_before_a_certain_pass_were_reverted(repeatable):
    times = 12 if repeatable else 1
    seen = passes(19, times) + fails(20, times) + passes(50, times)
    farm = Farm(History(128, 90, prior=flat(128)), repeatable=repeatable, observations=seen)
    assert farm.search().candidates == (90,)


def test_a_build_that_both_passed_and_failed_proves_nothing():
    decision = decide(Question(2), passes(0) + passes(1) + fails(1) + fails(2), [])
    assert (decision.conclusion.kind, decision.candidates) == ("range", (1, 2))


@both_kinds_of_target
def test_a_long_stretch_that_hides_the_culprit_is_bounded_without_building_it_all(repeatable):
    answer = Farm(History(711, 300, broken=frozenset(range(80, 670))), repeatable=repeatable).search()
    assert (answer.kind, answer.candidates) == ("range", tuple(range(80, 671)))
    assert answer.builds <= 30


@pytest.mark.parametrize("broken", [{58}, {61}, {56, 57, 58, 61, 62, 63}, {*range(20, 58), *range(62, 100)}])
def test_skips_beside_the_boundary_do_not_widen_the_answer(broken):
    history = History(128, 60, broken=frozenset(broken), prior=flat(128))
    assert Farm(history, repeatable=False, observations=foreseen(broken)).search().candidates == (60,)
    if len(broken) < 10:
        assert Farm(history, repeatable=False).search().candidates == (60,)


def test_foreseen_skips_cost_a_suspect_nothing():
    broken = frozenset([*range(80, 200), *range(400, 600)])
    history = History(711, 300, broken=broken, prior=pointing_at(711, 300))
    assert Farm(history, repeatable=False, observations=foreseen(broken)).search().builds == 2


@both_kinds_of_target
@pytest.mark.parametrize("prior", [None, flat(711)], ids=["no log", "log"])
def test_a_range_that_never_builds_is_given_up(repeatable, prior):
    answer = Farm(History(711, 300, broken=frozenset(range(712)), prior=prior), repeatable=repeatable).search()
    assert (answer.kind, len(answer.candidates)) == ("range", 711)
    assert answer.builds <= 16


@both_kinds_of_target
def test_a_logged_error_that_never_shows_before_another_failure_is_not_reproduced(repeatable):
    history = History(711, None, broken=frozenset(range(300, 712)), prior=flat(711))
    answer = Farm(history, repeatable=repeatable).search()
    assert answer.kind == "not_reproduced"
    assert answer.builds <= 10


@both_kinds_of_target
def test_a_culprit_is_found_before_a_stretch_that_covers_the_bad_end(repeatable):
    assert Farm(History(711, 100, broken=frozenset(range(300, 712))), repeatable=repeatable).search().candidates == (
        100,
    )


@both_kinds_of_target
def test_four_workers_take_at_most_five_rounds(repeatable):
    for seed in range(8):
        history = deterministic(281, seed)
        answer = Farm(history, workers=4, repeatable=repeatable).search()
        assert answer.is_right(history)
        assert answer.rounds <= 5


def test_free_workers_divide_the_range_evenly():
    decision = decide(Question(500), passes(0) + fails(500), [SearchSlot()] * 4)
    assert sorted(probe.position for probe in decision.probes) == pytest.approx([100, 200, 300, 400], abs=3)


def test_trials_outside_the_narrowed_range_are_cancelled():
    slots = [SearchSlot(running=20), SearchSlot(running=60), SearchSlot(running=90), SearchSlot()]
    decision = decide(Question(100), passes(40) + fails(80), slots)
    assert decision.cancel == (0, 2)
    assert [probe.slot for probe in decision.probes] == [3]


def test_a_warm_cache_draws_the_probe_toward_it():
    question, seen = Question(1000), passes(0) + fails(1000)
    far = decide(question, seen, [SearchSlot(near=0)]).probes[0].position
    near = decide(replace(question, cost_per_commit=0.2), seen, [SearchSlot(near=0)]).probes[0].position
    assert near < far == pytest.approx(500, abs=70)


def test_a_warm_cache_does_not_draw_the_probe_from_a_clear_suspect():
    question = Question(1000, pointing_at(1000, 900, 0.6), cost_per_commit=1)
    assert decide(question, [], [SearchSlot(near=0)]).probes[0].position in (899, 900)


def test_without_slots_the_belief_and_candidates_are_still_given():
    decision = decide(Question(10), passes(4) + fails(8), [])
    assert (decision.conclusion, decision.probes, decision.candidates) == (None, (), (5, 6, 7, 8))
    assert decision.belief == pytest.approx([0] * 4 + [0.25] * 4 + [0] * 2)
    assert decision.builds_left == pytest.approx(2)


def test_the_longest_range_takes_one_build_a_halving():
    answer = Farm(History(17_000, 12_345), repeatable=False).search()
    assert answer.candidates == (12_345,)
    assert answer.builds <= 16


def test_a_doubt_that_no_rerun_can_lift_ends_the_search():
    history = History(3, None, good_rate=0.3, broken=frozenset({0, 1, 3}), prior=flat(3))
    answer = Farm(history).search()
    assert answer.kind == "range"
    assert answer.runs < 200
