"""The consumer's own history and XLA's, searched together."""

import pytest

from demo.history import History
from tests.support.bisecting import OTHER, TARGET, workspace

STEP, UPDATES, COMMITS = 8, 16, 64
# A tree builds only near its own pin. XLA's commits and the consumer's each plant the failure with a file.
BUILD = f"""distance=$(($(cat $XLA_DIR/number) - $(grep -o 'near [0-9]*' WORKSPACE | cut -d' ' -f2)))
[ ${{distance#-}} -le {STEP} ] || {{ echo "{OTHER}"; exit 1; }}
[ ! -e bug -a ! -e $XLA_DIR/bug ] || {{ echo "{TARGET}"; exit 1; }}"""


def consumer(bench, pins, bug=None):
    """One commit for each of `pins`, which are numbers of XLA commits."""
    history = History(bench.consumer)
    for number, pin in enumerate(pins):
        files = {"WORKSPACE": workspace(bench.commits[pin], extra=f"# near {pin}\n"), "own": f"{number}\n"}
        history.add(f"Own {number}", files | ({"bug": ""} if number == bug else {}))
    commits = history.write()
    return commits, {
        "consumer": str(bench.consumer),
        "base": commits[0],
        "head": commits[-1],
        "good": None,
        "bad": None,
    }


MANY = [STEP * ((number + 2) * UPDATES // COMMITS) for number in range(COMMITS - 1)] + [STEP * UPDATES] * 2


@pytest.mark.parametrize("culprit", [57, 128])
@pytest.mark.slow
def test_an_xla_commit_is_found_inside_the_pin_update_that_brought_it(bench, culprit):
    bench.xla(STEP * UPDATES, {culprit: {"bug": ""}})
    commits, options = consumer(bench, MANY)
    answer = bench.run(build=BUILD, **options)
    assert (answer.named, answer["repository"], answer["differences"]) == (
        ("culprit", bench.commits[culprit]),
        "xla",
        [],
    )
    update = commits[next(number for number, pin in enumerate(MANY) if pin >= culprit)]
    assert sum(not t["repeat"] for t in answer["trials"]) <= 12 and update[:10] in answer["notes"][0]


@pytest.mark.parametrize(
    ("pins", "bug"), [(MANY, 29), ([0, 2, 4, 6], 2)], ids=["its own commit", "an update's own change"]
)
@pytest.mark.slow
def test_a_consumers_commit_is_named_among_its_pin_updates(bench, pins, bug):
    bench.xla(pins[-1])
    commits, options = consumer(bench, pins, bug)
    answer = bench.run(build=BUILD, **options)
    assert (answer.named, answer["repository"]) == (("culprit", commits[bug]), "consumer") and sum(
        not t["repeat"] for t in answer["trials"]
    ) <= 12


@pytest.mark.parametrize("pins", [[0] * 5, [0, 0, 4, 4, 4], [0, 6, 2, 2, 4]], ids=str)
@pytest.mark.slow
def test_a_consumers_commit_is_named_however_the_pin_moved(bench, pins):
    bench.xla(STEP)
    commits, options = consumer(bench, pins, 3)
    assert bench.run(build=BUILD, **options).named == ("culprit", commits[3])


def test_one_pin_update_among_other_commits_costs_no_build_of_those(bench):
    bench.xla(STEP, {5: {"bug": ""}})
    commits, options = consumer(bench, [0, 0, 8, 8])
    answer = bench.run(build=BUILD, **options)
    assert answer.named == ("culprit", bench.commits[5]) and {trial["tree"] for trial in answer["trials"]} == {
        commits[-1]
    }


@pytest.mark.slow
def test_a_culprit_that_a_later_update_rolls_back_is_passed_over(bench):
    bench.xla(16, {6: {"bug": ""}, 10: {"bug": None}, 15: {"bug": ""}})
    _, options = consumer(bench, [0, 4, 8, 12, 16])
    assert bench.run(build=BUILD, **options).named == ("culprit", bench.commits[15])
