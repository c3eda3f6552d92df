"""One job: submit it, wait in the queue, watch it run, and leave nothing of it behind."""

import os
import re
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.resources import files

from workers.config.errors import OutageError
from workers.executors.slurm.messages import Messages, Refused
from workers.executors.step import KILLED, Exit, Interruption, Step
from workers.host.slot import Slot
from workers.system.processes import GuardedProcess
from workers.system.slurm import (
    cancel_job,
    cancel_revived_jobs,
    disturbance,
    end_state,
    forget_job,
    job_state,
    note_job,
    submitting_environment,
)

# Each task speaks once a second. After the shorter pause Slurm is asked about it, and after the longer it is given up.
_QUIET_SECONDS, _SILENCE_SECONDS = 5, 60
_LOOK_SECONDS = 0.05
# The pause between questions about a waiting job grows with its wait, to spare the controller.
_FIRST_ASK_SECONDS, _LONGEST_ASK_SECONDS = 1, 30
# srun can wait for ever for a job that Slurm has ended or forgotten, or that hangs while it starts.
# An undisturbed start gets long, as it may have to unpack an image.
_GONE_SECONDS, _START_SECONDS = 10, 1800
_LAST_OUTPUT_SECONDS = 5
_STOP_SECONDS = 2
# Slurm queues a job for these reasons, but will never start it. A partition that bars it gives a sentence and no code.
# InvalidAccount is not among them: with no accounting database any job may get it, until backfill starts that job.
_NEVER = re.compile(
    "Partition(TimeLimit|Config|NodeLimit)|BadConstraints|InvalidQOS|NotAllowed|not permitted|QOSMin|Per(Job|Node)"
)
_OUT_OF_SERVICE = re.compile("UnavailableNodes|DOWN|NodeDown|maintenance")
_VARIABLE = re.compile("[A-Za-z_][A-Za-z0-9_]*")
# All that a container's runtime gets of the login node's environment, beside the variables that Slurm adds.
_FOR_THE_RUNTIME = ("PATH", "HOME", "USER")


@dataclass(frozen=True)
class Launch:
    """How a command gets onto a node."""

    variables: Mapping[str, str]
    options: Sequence[str] = ()
    """For `srun`."""
    runtime: Sequence[str] = ()
    """The command that starts a container."""
    runtime_variables: Mapping[str, str] = field(default_factory=dict)
    contained: bool = False


@dataclass
class Job:
    slot: Slot
    trial: str
    step: Step
    launch: Launch
    options: Sequence[str]

    def run(self, wishes: Sequence[str] = ()) -> Exit:
        """`wishes` are options that choose nodes. They are dropped where Slurm cannot meet them."""
        asked = time.monotonic()
        if wishes:
            with suppress(Refused):
                return self._submit(wishes, asked)
        return self._submit((), asked)

    def _submit(self, wishes: Sequence[str], asked: float) -> Exit:
        name, folder = note_job(self.slot.folder, self.trial), self.slot.folder
        command, env = self._srun(name, wishes)
        with self.step.log.open("wb") as output, (folder / "srun.log").open("wb") as errors:
            # On TERM, srun gives its job up, so the job also ends if this process is killed.
            srun = GuardedProcess(command, "TERM", cwd=folder, env=env, stdout=output, stderr=errors)
        left = False
        try:
            with (folder / "srun.log").open("rb") as stream:
                messages = Messages(stream, "test" if self.step.is_test else "build")
                started = self._wait_in_queue(srun, messages, name, has_wishes=bool(wishes))
                waited = time.monotonic() - asked
                interruption = self._watch(srun, messages, name) if started else "cancelled"
                if interruption == "timeout":
                    # What the command prints while Slurm kills it, such as "Killed", is no part of its result.
                    printed = self.step.log.stat().st_size
                    srun.end(_STOP_SECONDS)
                    os.truncate(self.step.log, printed)
                code = KILLED if interruption else messages.exit_code(srun.returncode, lambda: end_state(name))
                left = not interruption and srun.returncode == code
                return Exit(code, interruption, waited, tuple(sorted(messages.nodes)))
        finally:
            srun.end(_STOP_SECONDS)
            if left:
                forget_job(folder)
            elif not cancel_job(folder):
                self.slot.needs_sweep = True

    def _srun(self, name: str, wishes: Sequence[str]) -> tuple[list[str], dict[str, str]]:
        launch, env = self.launch, submitting_environment()
        names = list(filter(_VARIABLE.fullmatch, launch.variables))
        own = {f"XLA_BISECT_SET_{each}": launch.variables[each] for each in names}
        own |= {"XLA_BISECT_NAMES": " ".join(names), **launch.runtime_variables}
        exported = ",".join([*filter(env.get, _FOR_THE_RUNTIME), *own]) if launch.contained else "ALL"
        if launch.contained:
            # srun passes on every variable of Slurm's, whatever it is told.
            env.pop("SLURM_JWT", None)
        script = files(__package__).joinpath("task.sh").read_text()
        fixed = [f"--job-name={name}", f"--export={exported}", "--input=none", *launch.options]
        task = [*launch.runtime, "/bin/sh", "-c", script, "xla-bisect", self.step.command]
        return ["srun", "--kill-on-bad-exit=1", *self.options, *wishes, *fixed, "--", *task], env | own

    def _wait_in_queue(self, srun: GuardedProcess, messages: Messages, name: str, *, has_wishes: bool) -> bool:
        """Until a task starts or `srun` ends. False if the step was cancelled first."""
        submitted = time.monotonic()
        patience = {"": _GONE_SECONDS, "COMPLETING": _GONE_SECONDS, "RUNNING": max(_START_SECONDS, self.step.seconds)}
        last_state: str | None = None
        since = submitted
        ask_at = submitted + _FIRST_ASK_SECONDS
        with self.slot.waiting(None):
            while not (_has_ended(srun, messages, _LOOK_SECONDS) or messages.nodes):
                if self.step.cancelled.is_set():
                    return False
                if (now := time.monotonic()) > ask_at:
                    ask_at = now + min(max((now - submitted) / 2, _FIRST_ASK_SECONDS), _LONGEST_ASK_SECONDS)
                    state = self._look_at_queue(name, messages.key, has_wishes=has_wishes)
                    if state != last_state:
                        last_state, since = state, time.monotonic()
                    elif state is not None and state in patience and now - since > patience[state]:
                        raise messages.lost(f"the job is {state.lower() or 'over'}, and no task has started")
                    elif state == "RUNNING" and now - since > _GONE_SECONDS and (why := disturbance(name)):
                        raise messages.lost(why)
        return True

    def _look_at_queue(self, name: str, key: str, *, has_wishes: bool) -> str | None:
        """Show why the job waits, and return its state. None if Slurm does not answer."""
        cancel_revived_jobs(self.slot.folder)
        try:
            state, reason = job_state(name)
        except OutageError:
            return None
        if state != "PENDING":
            self.slot.update(waiting="for its job to start")
        elif _NEVER.search(reason) or (has_wishes and _OUT_OF_SERVICE.search(reason)):
            raise Refused(key, f"it would wait for ever: {reason}")
        else:
            self.slot.update(waiting="in Slurm's queue" + f" ({reason})" * (reason != "None"))
        return state

    def _watch(self, srun: GuardedProcess, messages: Messages, name: str) -> Interruption | None:
        last_running = last_asked = time.monotonic()

        def is_over(seconds: float) -> bool:
            nonlocal last_running, last_asked
            if _has_ended(srun, messages, seconds):
                return True
            now = time.monotonic()
            silence = now - min(messages.heard.values(), default=now)
            if silence > _SILENCE_SECONDS:
                raise messages.lost(f"a node was silent for {_SILENCE_SECONDS} s")
            # srun goes on waiting for a node that has started anew, though Slurm has ended the job.
            if min(silence, now - last_asked) > _QUIET_SECONDS:
                last_asked = now
                with suppress(OutageError):
                    if (state := job_state(name)[0]) != "RUNNING":
                        raise messages.lost(f"a node is silent, and the job is {state.lower() or 'over'}")
                if why := disturbance(name):
                    raise messages.lost(why)
            if len(messages.codes) < messages.tasks:
                last_running = now
            # A daemon that the command left can keep the job's output open.
            return now - last_running > _LAST_OUTPUT_SECONDS

        if (interruption := self.step.supervise(is_over)) != "timeout":
            return interruption
        # A hang is evidence only if every task has started, and its node is seen to be alive after the limit.
        if (started := len(messages.heard) + len(messages.codes)) < messages.tasks:
            raise messages.lost(f"only {started} of {messages.tasks} tasks started")
        limit = time.monotonic()
        while min(messages.heard.values(), default=0) < limit:
            if is_over(_LOOK_SECONDS):
                return None
            if self.step.cancelled.is_set():
                return "cancelled"
        if messages.disturbed:
            raise messages.lost("it was suspended or cancelled")
        # Tasks that only outlive a failed one do not hang.
        return None if any(messages.codes) else interruption


def _has_ended(srun: GuardedProcess, messages: Messages, seconds: float) -> bool:
    with suppress(subprocess.TimeoutExpired):
        srun.wait(seconds)
    messages.read()
    return srun.returncode is not None
