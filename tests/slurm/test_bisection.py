"""Whole bisections on a real Slurm of two nodes, from the command line and on a worker."""

import json
import signal

import pytest

from tests.slurm.conftest import OPTIONS
from tests.support.bisecting import history
from tests.support.cli import refusal, started, xla_bisect
from tests.support.service import until
from workers.config.text import to_toml

BUILD = 'cp "$XLA_DIR/sum" "$XLA_BISECT_OUT/"'
TEST = '[ "$(cat "$XLA_BISECT_OUT/sum")" = 4 ] || { echo "AssertionError: the sum is wrong"; exit 1; }'


class Question:
    def __init__(self, folder, slurm):
        self.folder, self.slurm = folder, slurm
        self.commits = history(folder / "xla.git", 6, {0: {"sum": "4"}, 4: {"sum": "5"}})

    def arguments(self, **repo):
        plain = {"upstream": "xla.git", "url": "xla.git", "executor": "slurm", "slurm": OPTIONS, "gpus": 1}
        repos = {"acme/xla": plain | {"build": BUILD, "test": TEST} | repo}
        (self.folder / "config.toml").write_text(to_toml({"repos": repos, "limits": {"backoff_seconds": 0}}))
        ends = ["--good", self.commits[0], "--bad", self.commits[-1]]
        return ["run", "--config", self.folder / "config.toml", "--state", self.folder / "state", *ends, "--json"]

    def stalling(self, command):
        """The command, which hangs the first time, so that the test can step in."""
        return f"mkdir {self.folder}/stalled 2>/dev/null && exec sleep 600; {command}"

    def wait_for_the_stall(self):
        until((self.folder / "stalled").exists)

    def check(self, output):
        answer = json.loads(output)
        assert (answer["verdict"], answer["commit"]) == ("culprit", self.commits[4])
        nodes = [trial["nodes"] for trial in answer["trials"] if trial["nodes"]]
        assert {node for each in nodes for node in each["build"]} == {"cpu1"}
        assert {node for each in nodes for node in each["test"]} == {"gpu1"}
        assert answer["gpu_seconds"] > 0 and answer["build_seconds"] > 0
        until(lambda: not self.slurm.jobs())
        return answer


@pytest.fixture
def question(tmp_path, two_nodes):
    two_nodes.wait_until_idle()
    return Question(tmp_path, two_nodes)


def test_on_the_nodes_themselves_with_a_job_pre_empted(question, two_nodes):
    with started(*question.arguments(test=question.stalling(TEST))) as run:
        question.wait_for_the_stall()
        two_nodes.preempt("gpu1")
        output, progress = run.communicate()
    question.check(output)
    assert "it was pre-empted" in progress


def test_in_apptainer_with_a_node_killed(question, two_nodes, apptainer, shell_folder):
    inside = {"image": shell_folder, "mounts": [f"{question.folder}:/outside"]}
    build = question.stalling(f"[ -d /workspace ] && {BUILD}").replace(str(question.folder), "/outside")
    with started(*question.arguments(build=build, **inside), "--jobs", 2) as run:
        question.wait_for_the_stall()
        two_nodes.kill("cpu1")
        until(lambda: "down" in two_nodes.ask("sinfo", "--nodes=cpu1"))
        two_nodes.start_node("cpu1")
        output, progress = run.communicate()
    question.check(output)
    assert "Lost the job on cpu1" in progress


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=["Ctrl-C", "killed"])
def test_no_job_outlives_the_command(question, two_nodes, number):
    # The first job takes the node, so the second waits in the queue.
    options = OPTIONS | {"build": ["--partition=cpu", "--exclusive"]}
    with started(*question.arguments(build=question.stalling(BUILD), slurm=options), "--jobs", 2) as run:
        until(lambda: sorted(two_nodes.jobs("%T")) == ["PENDING", "RUNNING"])
        run.send_signal(number)
        run.wait()
    if number == signal.SIGKILL:
        until(lambda: not two_nodes.jobs())
    assert two_nodes.jobs() == []


def test_a_refused_option_stops_the_run_in_slurms_words(question):
    done = xla_bisect(*question.arguments(slurm=OPTIONS | {"test": ["--partition=nonesuch"]}))
    assert done.returncode == 2 and "invalid partition specified: nonesuch" in done.stderr


@pytest.mark.parametrize(
    ("option", "words"),
    [("--partition gpu", "no single option"), ("--output=job.log", "sets itself"), ("-Meast", "SLURM_CLUSTERS")],
)
def test_an_option_that_cannot_work_is_refused_in_the_config(question, option, words):
    assert words in refusal(*question.arguments(slurm={"test": [option]}))


def test_doctor_submits_jobs(question):
    question.arguments()
    done = xla_bisect("doctor", "--config", question.folder / "config.toml", env={"XLA_BISECT_STATE": question.folder})
    assert "with its build on cpu1 and its test on gpu1" in " ".join(done.stdout.split()), done.stdout
