"""Ask Slurm about a slot's job, and cancel it. A slot has one job at a time, whose name it notes before submitting."""

import os
import re
import secrets
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from workers.config.errors import OutageError, UnfitError
from workers.config.variables import without_secrets
from workers.system.folders import last_change, stamp, write_atomically

_JOB_NOTE = "slurm-job"
_ENDED_JOBS = "ended-jobs"
# The controller saves its state some seconds late. If it crashes meanwhile, a job that has ended is running again.
_SAVED_SECONDS = 10
_ASK_SECONDS = 60
_LEAVE_SECONDS = 10
_FINDS_THE_CLUSTER = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS")
# A user's own filters, such as SQUEUE_PARTITION, would make a job look as if it had ended.
_HIDES_JOBS = ("SQUEUE_", "SCANCEL_")


def submitting_environment() -> dict[str, str]:
    """This process's variables. Inside a job those of Slurm go, or `srun` would only add a step to that job."""
    env = {name: value for name, value in without_secrets().items() if not name.startswith(_HIDES_JOBS)}
    if "SLURM_JOB_ID" not in env:
        return env
    of_the_job = ("SLURM", "SRUN_", "PMI", "CUDA_VISIBLE_DEVICES")
    return {name: value for name, value in env.items() if name in _FINDS_THE_CLUSTER or not name.startswith(of_the_job)}


def ask(*command: str) -> str:
    """The output of one of Slurm's commands, with times in seconds since 1970."""
    try:
        done = subprocess.run(
            command,
            env=submitting_environment() | {"SLURM_TIME_FORMAT": "%s"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_ASK_SECONDS,
            start_new_session=True,
        )
    except FileNotFoundError:
        raise UnfitError(f"`{command[0]}` is not on PATH; run this on a login node, or load Slurm's module.") from None
    except subprocess.TimeoutExpired:
        raise OutageError(f"`{command[0]}` gave no answer; check Slurm's controller.") from None
    if done.returncode:
        words = done.stderr.strip().rpartition("\n")[2]
        raise OutageError(f"Slurm does not answer ({words}); check its controller, and SLURM_CONF.")
    return done.stdout


def note_job(slot: Path, trial: str) -> str:
    """A name for the slot's next job, by which whoever sweeps the slot finds it."""
    if not cancel_job(slot):
        raise OutageError("Slurm does not answer, and an earlier job may still run; check its controller.")
    cancel_revived_jobs(slot)
    name = f"xla-bisect-{trial}-{secrets.token_hex(3)}"
    write_atomically(slot / _JOB_NOTE, name.encode())
    return name


def forget_job(slot: Path) -> None:
    """Move the note to those of ended jobs, which all slots of the state folder look after."""
    note, ended = slot / _JOB_NOTE, slot.parent.parent / _ENDED_JOBS
    stamp(note)
    with suppress(OSError):
        ended.mkdir(exist_ok=True)
        note.rename(ended / note.read_text())
    note.unlink(missing_ok=True)


def cancel_revived_jobs(slot: Path) -> None:
    """Look once more for each job that has ended. One that a crashed controller brought back would keep its GPU."""
    with suppress(OutageError, UnfitError):
        for note in slot.parent.parent.glob(f"{_ENDED_JOBS}/xla-bisect-*"):
            if 0 < last_change(note) < time.time() - _SAVED_SECONDS:
                if job_state(note.name)[0]:
                    ask("scancel", "--quiet", *_only(note.name))
                    stamp(note)
                else:
                    note.unlink(missing_ok=True)


def job_state(name: str) -> tuple[str, str]:
    """The job's state and the reason for it. Both are empty once it has left the queue."""
    state, _, reason = ask("squeue", *_only(name), "--all", "--noheader", "--format=%T %r").strip().partition(" ")
    return state, reason


def end_state(name: str) -> str:
    """How a job ended, such as PREEMPTED or TIMEOUT. Empty if Slurm does not say so soon."""
    deadline = time.monotonic() + _LEAVE_SECONDS
    with suppress(OutageError):
        while time.monotonic() < deadline:
            state = ask("squeue", *_only(name), "--all", "--noheader", "--states=all", "--format=%T").strip()
            if state != "COMPLETING":
                return state
            time.sleep(0.25)
    return ""


def disturbance(name: str) -> str | None:
    """Whether a running job was suspended or its node restarted, in words. None if neither is known.

    Either can leave the job running with a task that never starts, or that stays stopped.
    """
    with suppress(OutageError):
        running = ask("squeue", *_only(name), "--all", "--noheader", "--states=RUNNING", "--format=%i %S %N")
        for job, start, nodes in re.findall(r"^(\S+) (\d+) (\S+)$", running, re.M):
            if re.search(r"\bSuspendTime=\d", ask("scontrol", "--all", "show", "job", job)):
                return "it was suspended"
            boots = re.findall(r"\bBootTime=(\d+)", ask("scontrol", "--all", "show", "node", nodes))
            if any(int(boot) >= int(start) for boot in boots):
                return "its node was restarted"
    return None


def cancel_job(slot: Path) -> bool:
    """Cancel the slot's job, if it has one, and give it a moment to leave. False if Slurm could not be asked."""
    if not (slot / _JOB_NOTE).exists():
        return True
    name, deadline = (slot / _JOB_NOTE).read_text(), time.monotonic() + _LEAVE_SECONDS
    try:
        while state := job_state(name)[0]:
            if state != "COMPLETING":
                ask("scancel", "--quiet", *_only(name))
            if time.monotonic() > deadline:
                break
            time.sleep(0.25)
    except (OutageError, UnfitError):
        return False
    forget_job(slot)
    return True


def _only(name: str) -> tuple[str, str]:
    return f"--name={name}", f"--user={os.getuid()}"
