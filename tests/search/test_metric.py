import math
from random import Random

import pytest

from benchmarks.slowdowns import Timings, planted, search
from bot.search import Sample, SearchSlot, Shift, decide_metric


def spans(finding):
    return [(shift.before, shift.after) for shift in finding.shifts]


def test_both_ends_are_measured_first():
    decision = decide_metric(50, [], [], [SearchSlot(), SearchSlot(), SearchSlot()])
    assert sorted(probe.position for probe in decision.probes) == [0, 50]


@pytest.mark.parametrize("workers", [1, 4])
@pytest.mark.parametrize("shares", [(), (0.1,), (0.1, 0.1)])
def test_planted_slowdowns_are_placed_exactly(shares, workers):
    for seed in range(5):
        timings = planted(seed, *shares)
        assert search(timings, workers).named == set(timings.slowdowns)


def test_a_step_comes_with_its_size_and_interval():
    (shift,) = search(Timings({70: 0.2}, noise=0.01)).shifts
    assert shift.low < shift.size < shift.high
    assert (shift.size, shift.baseline) == pytest.approx((20, 100), abs=2)


def test_numbers_without_noise_need_no_second_batch():
    finding = search(Timings({70: 0.5}, noise=0))
    assert finding.shifts == (Shift(69, 70, 50, 50, 50, 100),)
    assert finding.runs == 8 * finding.builds
    assert search(Timings({}, noise=0)).shifts == ()


def test_a_speedup_is_no_finding():
    assert search(Timings({70: -0.2})).shifts == ()


def test_stalled_runs_do_not_mislead():
    for seed in range(5):
        timings = planted(seed, 0.1, outliers=0.1)
        assert search(timings).named == set(timings.slowdowns)


def test_a_step_inside_a_broken_stretch_is_given_as_a_span():
    finding = search(Timings({300: 0.1}, broken=range(80, 670), size=711))
    assert spans(finding) == [(79, 670)]
    assert finding.builds <= 30


def test_broken_ends_are_replaced_by_the_nearest_commits_that_build():
    assert search(Timings({22: 0.1}, broken={*range(20), 127, 128})).named == {22}


def test_a_range_that_never_builds_leaves_every_candidate():
    assert search(Timings({5: 0.1}, broken=range(129))).builds <= 20
    decision = decide_metric(4, [], range(5), [SearchSlot()])
    assert (decision.shifts, decision.candidates) == ((), (1, 2, 3, 4))


def test_a_gradual_drift_names_no_commit():
    assert spans(search(Timings(dict.fromkeys(range(1, 129), 0.002), noise=0))) == [(0, 128)]


def test_a_value_that_is_not_a_number_rules_its_position_out():
    decision = decide_metric(10, [Sample(0, math.nan)], [], [SearchSlot(), SearchSlot()])
    assert sorted(probe.position for probe in decision.probes) == [1, 10]


@pytest.mark.parametrize("seed", range(60))
def test_every_search_ends_however_samples_are_lost_or_shuffled(seed):
    """Fixed seeds, since about one comparison in a thousand finds a step in pure noise, by design."""
    random = Random(seed)
    levels = random.choices([None, 0, 0, 1, 3], k=random.randint(2, 12))
    samples, skipped, slots = [], set(), [SearchSlot()] * random.randint(1, 3)
    for _ in range(500):
        random.shuffle(samples)
        decision = decide_metric(len(levels) - 1, samples, skipped, slots)
        if decision.shifts is not None:
            break
        probe = random.choice(decision.probes)
        slots[probe.slot] = SearchSlot(probe.position, holds=True)
        if (level := levels[probe.position]) is None:
            skipped.add(probe.position)
        else:
            samples += [Sample(probe.position, random.gauss(level, 0.2)) for _ in range(random.randint(0, probe.runs))]
    assert decision.shifts is not None
    assert all(levels[shift.after] > levels[shift.before] for shift in decision.shifts)
