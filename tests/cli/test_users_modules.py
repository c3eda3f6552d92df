"""The user's project is on PYTHONPATH, and has modules with the names of ours and of our libraries."""

import json
import subprocess
import sys

import psutil
import pytest

from tests.support.cli import environment
from tests.support.service import until
from tests.support.trials import Upstream, is_over

COMMAND = [sys.executable, "-P", "-m", "xla_bisect"]


@pytest.fixture
def variables(tmp_path):
    (tmp_path / "mine").mkdir()
    for name in ("bot", "workers", "config", "git", "psutil"):
        (tmp_path / f"mine/{name}.py").write_text("MINE = True\n")
    return environment(PYTHONPATH=tmp_path / "mine", XLA_BISECT_STATE=tmp_path / "state")


def run_words(tmp_path, test):
    upstream = Upstream(tmp_path / "xla.git", 1, 1)
    ends = ["--good", upstream.commits[0], "--bad", upstream.commits[1]]
    return [*COMMAND, "run", "--upstream", upstream.path, *ends, "--test", test, "--json"]


def test_the_command_works_and_the_test_gets_the_users_modules(tmp_path, variables):
    test = f'{sys.executable} -S -c "from bot import MINE; from config import MINE" || exit 125; ! cat broken'
    done = subprocess.run(run_words(tmp_path, test), env=variables, capture_output=True, text=True)
    assert json.loads(done.stdout)["verdict"] == "culprit", done.stderr


def test_what_a_killed_run_leaves_is_still_ended(tmp_path, variables):
    note = tmp_path / "daemon"
    test = f"setsid sh -c 'echo $$ > {note}.new; mv {note}.new {note}; exec sleep 100' & sleep 100"
    with psutil.Popen(run_words(tmp_path, test), env=variables) as run:
        until(note.exists)
        run.kill()
    until(lambda: is_over(int(note.read_text())), 30)
