"""Every project between the consumer and XLA is a factor."""

import shlex

import pytest

from demo.history import History
from tests.support.cli import json_of, xla_bisect
from tests.via.projects import Chain, build

# As in real life, a project builds only with an XLA near its own pin.
ONLY_NEAR = "[ $((xla - jax * 2)) -le 4 ] && [ $((jax * 2 - xla)) -le 4 ]"


@pytest.fixture
def chain(tmp_path):
    return Chain(tmp_path)


@pytest.mark.parametrize(
    ("project", "number", "builds"),
    [
        ("jax", 5, ONLY_NEAR),
        *(
            pytest.param(*case, marks=pytest.mark.slow)
            for case in [
                ("xla", 11, "true"),
                ("xla", 7, ONLY_NEAR),
                ("jax", 6, "true"),
                ("compiler", 3, ONLY_NEAR),
                ("compiler", 2, "true"),
            ]
        ),
    ],
)
def test_the_culprit_is_found_in_any_project_and_its_line_confirms_it(chain, project, number, builds):
    found = json_of("run", *chain.ends, "--build", build(f"[ ${project} -ge {number} ]", builds))
    culprit = getattr(chain, project)[number]
    assert (found["verdict"], found["repository"], found["commit"]) == ("culprit", project, culprit)
    again = json_of(*shlex.split(found["reproduce"].replace("\\\n", ""))[1:], "--state", chain.folder / "again")
    assert (again["repository"], again["commit"]) == (project, culprit)


def test_the_consumers_own_change_is_not_put_on_a_project(chain):
    found = json_of("run", *chain.ends, "--build", build("[ $consumer -ge 1 ]"))
    assert (found["cause"], found["commit"]) == ("consumer", None)


def test_the_report_shows_the_chain(chain):
    said = xla_bisect("run", *chain.ends, "--build", build("[ $jax -ge 5 ]")).stdout
    assert f"XLA is not the cause: the culprit is jax commit {chain.jax[5][:10]}" in said
    assert f"jax {chain.jax[5][:10]} → XLA {chain.xla[8][:10]}" in said


def test_a_command_that_stops_working_is_a_failure_with_a_culprit(chain):
    moved = History(chain.folder / "xla").commit("Move a file", {"n": None, "m": "17\n"})
    found = json_of("run", *chain.ends, "--good", chain.xla[12], "--bad", moved, "--build", 'test -d "$XLA_DIR"')
    assert (found["verdict"], found["commit"]) == ("culprit", moved)
    assert "patch command" in found["error"] or "can't read n" in found["error"]
