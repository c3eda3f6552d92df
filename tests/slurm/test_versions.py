"""What other versions of Slurm and Pyxis say, by their source. These need no cluster."""

import io
import os
import threading

import pytest

from workers.config.errors import LostError, UnavailableError, UserError
from workers.config.settings import Worker
from workers.executors.slurm.job import Job, Launch
from workers.executors.slurm.messages import Messages, Refused
from workers.executors.step import Step
from workers.host.slot import open_slot

BOTH_START = ["xla-bisect task 0: started on a of 2", "xla-bisect task 1: started on b of 2"]
FAILS, PEER_LIVES = "xla-bisect task 0: exit 3", "xla-bisect task 1: alive"
ENDED = "[2026-01-05T10:00:00.123] error: *** STEP 7.0 ON b CANCELLED AT 2026-01-05T10:00:00 DUE TO {} ***"


def exit_code(*lines, state=""):
    messages = Messages(io.BytesIO("".join(f"{line}\n" for line in lines).encode()), "test")
    messages.read()
    return messages.exit_code(1, lambda: state)


def test_the_end_of_the_other_tasks_after_a_failure_leaves_that_failure_as_evidence():
    assert exit_code(*BOTH_START, FAILS, PEER_LIVES, ENDED.format("TASK FAILURE")) == 3


@pytest.mark.parametrize(
    "lines",
    [
        [*BOTH_START, FAILS, PEER_LIVES, ENDED.format("PREEMPTION")],
        [BOTH_START[0], FAILS],
        [*BOTH_START, PEER_LIVES, FAILS],
    ],
    ids=["pre-empted", "its peer never started", "its peer fell silent"],
)
def test_a_failure_that_the_cluster_may_have_caused_is_no_evidence(lines):
    with pytest.raises(LostError):
        exit_code(*lines)


@pytest.mark.parametrize(
    ("state", "words"),
    [
        ("PREEMPTED", "it was pre-empted"),
        ("TIMEOUT", "raise --time"),
        ("OUT_OF_MEMORY", "raise --mem"),
        ("", "Terminated"),
    ],
)
def test_the_controller_says_why_a_job_ended_where_the_nodes_words_came_too_late(state, words):
    lines = ["srun: Job step aborted: Waiting up to 4 seconds", "srun: error: a: task 0: Terminated"]
    with pytest.raises(UserError, match=words):
        exit_code("xla-bisect task 0: started on a of 1", *lines, state=state)


def test_the_cause_of_a_failed_pull_is_not_lost_behind_pyxiss_own_words():
    before = ["pyxis: child 12 failed with error code: 1", "pyxis: failed to import docker image " + "x" * 500]
    before += [f"pyxis:     [INFO] Fetching layer {number}" for number in range(9)]
    lines = [*before, "pyxis:     [ERROR] URL https://registry.example/v2/jax returned error code: 404 Not Found"]
    with pytest.raises(UnavailableError, match="404 Not Found") as raised:
        exit_code(*(f"[2026-01-05T10:00:00.123] error: {line}" for line in lines))
    assert "2026" not in str(raised.value)


def run_queued(tmp_path, monkeypatch, reason):
    """A job that waits for that reason until it has been looked at."""
    programs = {
        "srun": f"until [ -e {tmp_path}/seen ]; do sleep 0.1; done; sleep 0.5\n"
        'echo "xla-bisect task 0: started on a of 1\n'
        'xla-bisect task 0: exit 0" >&2',
        "squeue": f'[ -e {tmp_path}/seen ] || echo "PENDING {reason}"; touch {tmp_path}/seen',
        "scancel": "",
    }
    for name, script in programs.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    with open_slot(tmp_path / "state", Worker(), []) as slot:
        step = Step("true", {}, tmp_path / "log", 60, 1000, threading.Event())
        return Job(slot, "trial", step, Launch({}), ()).run()


def test_an_invalid_account_clears_when_backfill_starts_the_job(tmp_path, monkeypatch):
    assert run_queued(tmp_path, monkeypatch, "InvalidAccount").code == 0


@pytest.mark.parametrize(
    "reason",
    ["Job's account not permitted to use this partition", "PartitionNodeLimit", "QOSMinGRES", "QOSMaxCpuPerNode"],
)
def test_a_job_that_can_never_start_is_refused(tmp_path, monkeypatch, reason):
    with pytest.raises(Refused, match=reason):
        run_queued(tmp_path, monkeypatch, reason)
