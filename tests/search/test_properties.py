import subprocess
import sys

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from bot.search import Observation, Outcome, Question, SearchSlot, decide
from bot.search.verdict import MOST_RUNS

seeded = settings(derandomize=True, deadline=None, database=None)


@st.composite
def situations(draw):
    size = draw(st.integers(1, 14))
    positions = st.integers(0, size)
    prior = draw(st.none() | st.lists(st.sampled_from([0, 0.01, 1, 100]), min_size=size, max_size=size))
    question = Question(size, prior, draw(st.booleans()), draw(st.booleans()), 10, draw(st.sampled_from([0, 2])))
    batches = draw(st.lists(st.tuples(positions, st.sampled_from(Outcome), st.integers(1, 15)), max_size=10))
    seen = [Observation(position, outcome) for position, outcome, times in batches for _ in range(times)]
    slot = st.builds(SearchSlot, st.none() | positions, st.booleans(), st.none() | positions)
    return question, seen, draw(st.lists(slot, max_size=4))


def assert_backed_by_evidence(question, seen, decision):
    def saw(position, outcome):
        return Observation(position, outcome) in seen and Observation(position, Outcome.SKIP) not in seen

    conclusion = decision.conclusion
    if conclusion.kind == "boundary":
        assert saw(conclusion.position, Outcome.FAIL)
        assert saw(conclusion.position - 1, Outcome.PASS)
        assert conclusion.confidence >= 0.997
        assert decision.candidates == (conclusion.position,)
    elif conclusion.kind in ("already_broken", "flaky"):
        assert saw(0, Outcome.FAIL)
    elif conclusion.kind == "not_reproduced":
        undecidable = {Outcome.SKIP} if question.repeatable else {Outcome.SKIP, Outcome.FAIL}
        assert saw(question.size, Outcome.PASS) or any(Observation(question.size, it) in seen for it in undecidable)
    else:
        assert decision.candidates


@settings(seeded, max_examples=400)
@given(situations())
@pytest.mark.slow
def test_any_results_give_a_backed_conclusion_or_sound_probes(situation):
    question, seen, slots = situation
    decision = decide(question, seen, slots)
    if decision.conclusion:
        assert_backed_by_evidence(question, seen, decision)
        assert not decision.probes
        return
    busy = [slot.running for slot in slots if slot.running is not None]
    assert decision.probes or busy or not slots
    assert len({probe.slot for probe in decision.probes}) == len(decision.probes)
    assert len({probe.position for probe in decision.probes} - set(busy)) == len(decision.probes)
    for probe in decision.probes:
        assert slots[probe.slot].running is None
        assert 0 <= probe.position <= question.size
        assert Observation(probe.position, Outcome.SKIP) not in seen
        assert probe.runs >= 1
        started = [SearchSlot(running=probe.position)]
        assert not decide(question, seen, started).cancel


@settings(seeded, max_examples=100)
@given(situations(), st.randoms())
@pytest.mark.slow
def test_the_order_of_results_does_not_matter(situation, random):
    question, seen, slots = situation
    assert decide(question, random.sample(seen, len(seen)), slots) == decide(question, seen, slots)


# Shrinking a search that does not end would take minutes.
@settings(seeded, max_examples=150, phases=[Phase.generate])
@given(situations(), st.integers(1, 3), st.randoms(use_true_random=True), st.integers())
@pytest.mark.slow
def test_every_search_ends_however_results_are_lost_doubled_or_delayed(situation, workers, random, seed):
    question, seen, _ = situation
    random.seed(seed)
    rates = [random.choice([None, 0, 0, 0.3, 1, 1]) for _ in range(question.size + 1)]
    slots, running = [SearchSlot()] * workers, {}
    for _ in range(MOST_RUNS):
        decision = decide(question, seen, slots)
        if decision.conclusion:
            break
        for slot in decision.cancel:
            slots[slot] = SearchSlot(running.pop(slot).position)
        for probe in decision.probes:
            running[probe.slot], slots[probe.slot] = probe, SearchSlot(running=probe.position)
        if decision.cancel:
            continue
        probe = running.pop(random.choice(list(running)))
        slots[probe.slot] = SearchSlot(probe.position, holds=random.random() < 0.8)
        rate = rates[probe.position]
        for _ in range(probe.runs):
            outcome = Outcome.SKIP if rate is None else Outcome.FAIL if random.random() < rate else Outcome.PASS
            seen = seen + [Observation(probe.position, outcome)] * random.choice([0, 1, 1, 1, 2])
    assert decision.conclusion
    assert_backed_by_evidence(question, seen, decision)


def test_importing_the_search_leaves_scipy_out():
    code = "import sys, bot.search; print('scipy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
