"""`run` is interrupted or killed, and the same command goes on from there."""

import json
import signal

import pytest

from bot.coordinator.local_run import Interrupted
from bot.store.folder_store import FolderStore
from tests.support.cli import json_of, started
from tests.support.service import until
from tests.support.threaded import Gate
from tests.support.trials import Upstream, left_behind

SIZE, CULPRIT = 32, 11
CHECK_WITHOUT_CLUES = f'[ "$(cat version)" -lt {CULPRIT} ] || {{ echo "error: it is no good"; exit 1; }}'


@pytest.fixture
def upstream(tmp_path):
    return Upstream(tmp_path / "xla.git", SIZE)


def question(upstream, state, build, address=None):
    ends = ("--good", upstream.commits[0], "--bad", upstream.commits[-1])
    return ["run", "--upstream", address or str(upstream.path), *ends, "--build", build, "--state", str(state)]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill"])
@pytest.mark.slow
def test_the_same_command_resumes_with_its_finished_builds(tmp_path, upstream, stop):
    gate, state = Gate(tmp_path / "gate", CHECK_WITHOUT_CLUES), tmp_path / "state"
    arguments = question(upstream, state, f"setsid sleep 600 &\n{gate.build}")
    gate.close(free=3)
    with started(*arguments, "--json") as process:
        until(lambda: len(gate.starts) == 4)
        process.send_signal(stop)
        output, errors = process.communicate()
    if stop == signal.SIGINT:
        known = json.loads(output)
        assert (process.returncode, known["verdict"]) == (1, "inconclusive") and "Traceback" not in errors
        assert upstream.commits[CULPRIT] in known["candidates"] and len(known["candidates"]) < SIZE
    until(lambda: not left_behind(state), 30)
    gate.open()
    answer = json_of(*arguments)
    assert answer["commit"] == upstream.commits[CULPRIT]
    assert gate.built_twice(FolderStore(state).load(answer["id"])) == [gate.starts[3]]
    assert gate.starts[4] == gate.starts[2], "the last finished trial is made again first"


@pytest.mark.parametrize("stop_after", [1, 3])
def test_a_script_that_was_edited_during_an_interruption_leaves_nothing_behind(bench, tmp_path, stop_after):
    """The edit is to a file that the command does not name, so only a trial can show it."""
    commits = bench.xla(8)
    (limit := tmp_path / "limit").write_text("2")
    options = {"build": f'cd {tmp_path}; [ $(cat "$XLA_DIR/number") -lt $(cat l*t) ]', "resume": True}

    def interrupt(bisection):
        if bisection.builds == stop_after:
            raise KeyboardInterrupt

    bench.watch = interrupt
    with pytest.raises(Interrupted):
        bench.run(**options)
    limit.write_text("7")
    bench.watch = lambda bisection: None
    answer = bench.run(**options)
    assert answer.named == ("culprit", commits[7]) and answer.bisection.resumed_after
    assert ("as if a script was edited" in answer.text) == (stop_after == 3)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill"])
@pytest.mark.slow
def test_a_fetch_ends_with_the_command(tmp_path, upstream, git_server, stop):
    git_server.flowing.clear()
    with started(*question(upstream, tmp_path / "state", "true", f"{git_server.url}/xla.git")) as process:
        until(git_server.transferring.is_set)
        assert left_behind(tmp_path / "state")
        process.send_signal(stop)
        assert "Traceback" not in process.communicate()[1]
    until(lambda: not left_behind(tmp_path / "state"), 30)


def test_ctrl_c_removes_the_container(tmp_path, upstream, shell_image):
    state = tmp_path / "state"
    with started(*question(upstream, state, "touch /cache/on; sleep 600"), "--image", shell_image) as process:
        until(lambda: list(state.glob("caches/*/on")))
        process.send_signal(signal.SIGINT)
        assert f"--state {state}" in process.communicate()[0]
    assert left_behind(state) == []
