import pytest

from benchmarks.histories import History
from benchmarks.peers import GitBisect, bayesect


@pytest.fixture(scope="module")
def git_bisect(tmp_path_factory):
    return GitBisect(tmp_path_factory.mktemp("history"), 16)


@pytest.mark.parametrize("culprit", [1, 11, 16])
def test_both_peers_are_driven_well_enough_to_find_a_plain_culprit(git_bisect, culprit):
    history = History(16, culprit)
    assert git_bisect(history).is_right(history)
    assert git_bisect(history).builds == 6
    assert bayesect(history).is_right(history)


def test_git_bisect_is_credited_with_the_range_that_it_prints(git_bisect):
    answer = git_bisect(History(16, 8, broken=frozenset({7, 8})))
    assert (answer.kind, answer.candidates) == ("range", [7, 8, 9])
