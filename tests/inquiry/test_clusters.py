"""On a cluster the nodes are the machines, and a slot is only a folder."""

from itertools import count, cycle

import pytest

from benchmarks.scripted import number_of
from bot.inquiry.dispatch.slots import shunned_slots
from bot.specs.trials import Order, spec_for
from tests.inquiry.test_repeats import WRONG_SUM, holds_in_order, measuring, unless
from tests.support.scripted import ELSE, FAIL, bisect

FAILURES = {"build": FAIL, "test": WRONG_SUM}
PREFIXES = {"build": "cpu", "test": "gpu"}


class Cluster:
    """Gives its nodes in turn, or else the first that will do, and honours a trial's wishes as the executor does."""

    def __init__(self, size=3, *, in_turn=True, width=1):
        self.nodes = {step: [f"{prefix}{n + 1}" for n in range(size)] for step, prefix in PREFIXES.items()}
        self.down, self._width = set(), width
        self._turns = {step: count(step=int(in_turn)) for step in PREFIXES}

    def __call__(self, step, spec):
        up = [node for node in self.nodes[step] if node not in self.down]
        if (wish := getattr(spec.on_nodes, step)) and set(wish) <= set(up):
            return wish
        usable, turn = [node for node in up if node not in spec.avoided_nodes] or up, next(self._turns[step])
        return tuple(usable[(turn + more) % len(usable)] for more in range(self._width))


def seen_on(answer, nodes, step):
    on_them = (t for t in answer.bisection.trials if "+".join(sorted(getattr(t.result.nodes, step))) == nodes)
    return [(number_of(trial.subject.xla), trial.outcome) for trial in on_them]


@pytest.mark.parametrize(("slots", "width"), [(1, 1), (3, 1), (3, 2)])
@pytest.mark.parametrize("step", ["build", "test"])
@pytest.mark.parametrize("culprit", [1, 7, 12])
def test_the_same_nodes_see_all_steps_of_the_proof(culprit, step, slots, width):
    answer = bisect(12, slots=slots, scheduler=Cluster(width=width), **{step: {culprit: FAILURES[step]}})
    assert answer.named == ("culprit", culprit) and answer["differences"] == []
    steps = [(culprit, "failed"), (culprit - 1, "passed"), (culprit, "failed"), (culprit, "failed")]
    assert holds_in_order(steps, seen_on(answer, answer["proven_on"], step))
    assert sum(trial["repeat"] for trial in answer["trials"]) <= 5


def test_a_tests_proof_builds_each_step_anew():
    answer = bisect(2, slots=3, scheduler=Cluster(), test={2: WRONG_SUM}, log=WRONG_SUM.text)
    repeats = [trial for trial in answer.bisection.trials if trial.repeat]
    assert answer.named == ("culprit", 2)
    assert all(trial.built for trial in repeats)


@pytest.mark.parametrize("step", ["build", "test"])
def test_the_proof_goes_on_where_a_repeat_landed(step):
    cluster = Cluster()

    def scheduler(now, spec):
        if not cluster.down:
            cluster.down = set(getattr(spec.on_nodes, step))
        return cluster(now, spec)

    answer = bisect(12, scheduler=scheduler, **{step: {7: FAILURES[step]}})
    assert answer.named == ("culprit", 7) and cluster.down and answer["proven_on"] not in cluster.down
    assert holds_in_order([(7, "failed"), (6, "passed"), (7, "failed")], seen_on(answer, answer["proven_on"], step))


@pytest.mark.parametrize("step", ["build", "test"])
def test_nodes_that_never_repeat_give_a_range_of_one_commit(step):
    numbers = count(1)
    answer = bisect(12, scheduler=lambda *_: (f"cloud{next(numbers)}",), **{step: {7: FAILURES[step]}})
    assert (answer.named, answer.candidates) == (("range", None), [7]) and "--nodelist" in answer.text
    assert "do not build" not in answer.text
    assert len(answer["trials"]) < 20


def test_two_nodes_that_ignore_every_wish_end_the_proof_too():
    nodes = cycle(["cpu1", "cpu2"])
    answer = bisect(12, scheduler=lambda *_: (next(nodes),), build={7: FAIL})
    assert answer.candidates == [7] and len(answer["trials"]) < 20


@pytest.mark.parametrize(("slots", "in_turn"), [(1, True), (1, False), (3, True), (3, False)])
@pytest.mark.parametrize("accident", [FAIL, ELSE])
@pytest.mark.parametrize("step", ["build", "test"])
@pytest.mark.slow
def test_a_node_that_fails_everything_is_named_and_avoided_and_no_slot_is(step, accident, slots, in_turn):
    odd = PREFIXES[step] + ("2" if in_turn else "1")
    script = unless(lambda call: odd in call.nodes, accident, {29: FAIL})
    answer = bisect(32, slots=slots, scheduler=Cluster(in_turn=in_turn), log=FAIL.text, **{step: script})
    assert answer.named == ("culprit", 29) and answer["proven_on"] != odd
    assert "slot" not in " ".join(answer["notes"]) and not shunned_slots(answer.bisection)
    # Another failure on some of the trials only makes the search step aside, so nothing contradicts it.
    if accident is FAIL or not in_turn:
        assert f"{odd} was odd" in answer.text and any(odd in t.avoided_nodes for t in answer.bisection.trials)


@pytest.mark.parametrize("slots", [1, 3])
@pytest.mark.parametrize("step", ["build", "test"])
def test_the_only_node_is_checked_after_a_fluke_and_given_up_if_it_stays_broken(step, slots):
    def with_failures_in(builds):
        script = unless(lambda call: call.builds in builds, FAIL, {29: FAIL})
        return bisect(32, slots=slots, scheduler=Cluster(1), **{step: script})

    assert with_failures_in(range(3, 5)).named == ("culprit", 29)
    broken = with_failures_in(range(3, 1000))
    assert broken.named == ("inconclusive", None) and f"{PREFIXES[step]}1 was odd" in broken["reason"]


def slower_on_later_nodes(call):
    return 60 * int(call.nodes[0].removeprefix("gpu"))


@pytest.mark.parametrize("slots", [1, 3])
def test_measurements_keep_to_the_nodes_of_the_first_sample(slots):
    answer = bisect(16, slots=slots, scheduler=Cluster(), **measuring({13: 130}, slower_on_later_nodes))
    assert (answer.named, answer["proven_on"], answer["notes"]) == (("culprit", 13), "gpu1", [])
    assert {trial.result.nodes.test for trial in answer.bisection.trials[slots:]} <= {("gpu1",), ()}


@pytest.mark.parametrize("lost_after", [2, 5, 7])
def test_measurements_start_again_when_their_node_goes_down(lost_after):
    cluster, tests = Cluster(), count(1)

    def scheduler(step, spec):
        if step == "test" and next(tests) > lost_after:
            cluster.down = {"gpu1"}
        return cluster(step, spec)

    answer = bisect(16, scheduler=scheduler, **measuring({13: 130}, slower_on_later_nodes))
    assert answer.named == ("culprit", 13) and answer["proven_on"] != "gpu1" and len(answer["breaks"]) == 1


def test_measurements_on_nodes_that_never_repeat_end_with_the_remedy():
    numbers = count(1)
    answer = bisect(16, scheduler=lambda *_: (f"gpu{next(numbers)}",), **measuring({13: 130}, slower_on_later_nodes))
    assert answer.named == ("inconclusive", None) and "--nodelist" in answer["reason"]


def test_a_trial_is_told_where_to_get_the_image_of_the_earlier_ones():
    bisection = bisect(4, build={2: FAIL}).bisection
    for trial, name in zip(bisection.trials[1:], "ab", strict=False):
        trial.result = trial.result.but(image_digest=f"sha256:{name}", image_source=f"images/xla@sha256:{name}")
    spec = spec_for(bisection, "next", Order("slot-1", bisection.trials[0].subject, 1, rerun=False))
    assert (spec.image_digest, spec.image_source) == ("sha256:a", "images/xla@sha256:a")
