"""A test that holds a time to a limit, which the bad releases only sometimes exceed."""

import random
from statistics import mean

import pytest

from benchmarks.scripted import Reply
from tests.support.bisecting import bench  # noqa: F401
from tests.triage.shelf import found, triage
from tests.triage.test_switches import BAD, GOOD, cures
from workers.run.measurements import read_measurements

NOTE = "counted as failures"


def timed(levels, seed, *, noise=0.07, limit=0.075, written=0.075, sign=1, cure=None):
    """`levels` are the usual times of the releases 1.0, 1.1 and so on, and `cure` is that with one pass disabled."""
    chance = random.Random(seed)

    def test(number, call):
        level = cure if cure and "hoisting" in str(call.spec.recipe.test_variables) else levels[number]
        seconds = level * chance.lognormvariate(0, noise)
        return Reply(int(sign * seconds > sign * limit), f"seconds: {seconds:.5f}")

    repo = {"test": f"python repro.py --limit {written}"}
    return triage(test, size=len(levels) - 1, good="1.0", bad="1.2", surveys={1: GOOD, 2: BAD}, repo=repo)


def is_steadied(answer):
    return any(NOTE in note for note in answer["notes"])


def test_the_printed_number_gives_the_answer_in_half_the_runs():
    levels = [0.04, 0.04, 0.073, 0.073, 0.04]
    steadied = [timed(levels, seed, cure=0.04) for seed in range(6)]
    plain = [timed(levels, seed, cure=0.04, written=9) for seed in range(2)]
    for answer in (*steadied, *plain):
        assert found(answer) == ("1.1", "1.2", "1.4") and cures(answer) == ["hoisting"]
    assert all(map(is_steadied, steadied)) and not any(map(is_steadied, plain))
    assert mean(answer["runs"] for answer in steadied) < mean(answer["runs"] for answer in plain) / 2
    assert "the number after 'seconds:' is above 0.075." in steadied[0].text


def test_a_trial_of_near_misses_shows_no_error_that_it_did_not_print():
    answer = timed([0.04, 0.04, 0.073], 0)
    real = {
        each.id for each in answer.bisection.trials if any(run.exit_code and not run.near_miss for run in each.runs)
    }
    switched = [trial for trial in answer["trials"] if trial["variables"] and trial["id"] not in real]
    assert switched and {trial["error"] for trial in switched} == {"Within the test's limit, but like the bad side"}


def test_a_limit_from_below_works_too():
    answer = timed([200, 200, 102], 0, limit=100, written=100, sign=-1)
    assert found(answer)[:2] == ("1.1", "1.2") and "is below 100." in answer.text


def test_a_switch_that_only_just_passes_is_no_cure():
    assert cures(timed([0.04, 0.04, 0.075], 1, noise=0.02, cure=0.07)) == []


@pytest.mark.parametrize("noise", [0, 0.01], ids=["steady", "flaky"])
def test_an_earlier_slowdown_that_never_fails_is_not_blamed(noise):
    answer = timed([0.04, 0.066, 0.0755], 0, noise=noise)
    assert found(answer)[:2] == ("1.1", "1.2") and not is_steadied(answer)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("longer", [0, 2], ids=["unrelated", "longer when it fails"])
def test_a_number_that_does_not_decide_the_test_moves_no_blame(seed, longer):
    chance = random.Random(seed)

    def test(number, call):
        fails = number == 2 and chance.random() < 0.4
        seconds = (0.95 if number else 0.5) * chance.lognormvariate(0, 0.07) + longer * fails
        return Reply(int(fails), f"took {seconds:.3f} s\n" + "ValueError: wrong sum" * fails)

    answer = triage(test, size=2, good="1.0", bad="1.2", repo={"test": "python repro.py -n 1"})
    assert found(answer)[:2] == ("1.1", "1.2") and not is_steadied(answer)
    assert not any(run.near_miss for trial in answer.bisection.trials for run in trial.runs)


def test_commits_are_judged_so_too(bench, tmp_path):  # noqa: F811
    commits = bench.xla(8, {0: {"usual": "40"}, 5: {"usual": "70"}})
    noise = f"$(echo >>{tmp_path}/runs; wc -l <{tmp_path}/runs) % 4 * 2"
    answer = bench.run(test=f'ms=$(($(cat "$XLA_DIR/usual") + {noise})); echo "took $ms ms"; [ $ms -le 75 ]')
    assert answer.named == ("culprit", commits[5]) and "'took' is above 75." in answer.text


def test_measurements_leave_out_versions_and_quoted_source():
    output = """jax 0.10.2 on x86_64
step: 9.5ms
step: 7.25ms, error 1e-3
Traceback (most recent call last):
  File "repro.py", line 9, in <module>
    assert step < 7
AssertionError"""
    assert dict(read_measurements(output)) == {"step:": 7.25, "ms, error": 0.001}


def test_the_words_before_a_measurement_hold_no_password():
    assert dict(read_measurements("https://me:sesame@host took 3 s")) == {"https://***@host took": 3}
