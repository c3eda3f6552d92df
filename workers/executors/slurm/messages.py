"""What `srun` and the tasks of one job say on standard error, and what that means for the step."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import BinaryIO

from workers.config.errors import LostError, OutageError, UnavailableError, UserError
from workers.config.text import shorten

_TASK = re.compile(r"xla-bisect task (\d+): (?:started on (\S+) of (\d+)|exit (\d+)|(resumed)|alive)$")
_CHATTER = re.compile(r"WARNING:|INFO:|\[INFO\]|Try \"srun|queued and waiting|has been allocated|Terminating StepId|^$")
_FRAME = re.compile(
    r"^(srun|slurmstepd\S*): (error: )?|: Waiting up to.*|\*\*\* (STEP|JOB) \S+ ON \S+ | AT \d\S+| \*\*\*"
)
_NO_WORDS = re.compile(r"^\[\d{4}-[\d.:T+-]+\] |\x1b\[[\d;]*m")
_UNREACHABLE = re.compile(
    "Unable to contact slurm|Socket timed out|temporarily unable|Zero Bytes were|standby mode|Munge", re.I
)
# Slurm turns a job down with these words too, but may take it later.
_NOT_NOW = re.compile("already completing|revoked|has been cancelled|MaxSubmit|submit limit|try again", re.I)
_REFUSAL = re.compile("Unable to allocate resources|Unable to create step.*(?:More processors|Invalid gen|config)")
_BAD_OPTION_CODE = 255
_MEMORY = re.compile("oom.kill|Out Of Memory|exceeded.* memory limit", re.I)
# From 25.05 Slurm gives a reason also where it only ends the other tasks after one has failed.
_ENDED_BY_SLURM = re.compile("DUE TO(?! TASK FAILURE)|Node failure|revoked")
_ABORTED = "Job step aborted"
_STATES_IN_WORDS = {"PREEMPTED": "it was pre-empted", "CANCELLED": "it was cancelled", "NODE_FAIL": "its node failed"}
_MOST_LINES, _MOST_CHARACTERS = 200, 500


class Refused(UserError):
    """Slurm will not take the job as it is."""

    def __init__(self, key: str, words: str) -> None:
        super().__init__(f"Slurm refuses the job ({words}); correct `slurm.{key}`, `gpus` or `gpu_model`.")


@dataclass
class Messages:
    stream: BinaryIO
    key: str
    """The setting that holds the job's options."""
    tasks: int = 0
    nodes: set[str] = field(default_factory=set)
    heard: dict[str, float] = field(default_factory=dict)
    """When each task that is still running last spoke."""
    codes: list[int] = field(default_factory=list)
    disturbed: bool = False
    """Slurm signalled the job before any task had failed. Afterwards it does so anyway, to end the other tasks."""
    _suspended: bool = False
    _unconfirmed: set[str] = field(default_factory=set)
    """The tasks that have not spoken since the first failure, which their loss may therefore have caused."""
    _others: list[str] = field(default_factory=list)
    _unfinished: bytes = b""

    def read(self) -> None:
        *lines, self._unfinished = (self._unfinished + self.stream.read()).split(b"\n")
        for line in (_NO_WORDS.sub("", raw.decode(errors="replace").strip()) for raw in lines):
            if found := _TASK.search(line):
                self._note(*found.groups())
            elif not _CHATTER.search(line):
                self.disturbed |= "CANCELLED AT" in line and not any(self.codes)
                self._others = [*self._others[-_MOST_LINES:], line]

    def _note(self, task: str, node: str | None, tasks: str | None, code: str | None, resumed: str | None) -> None:
        if node and tasks:
            self.nodes.add(node)
            self.tasks = int(tasks)
        if node or task in self.heard:
            self.heard[task] = time.monotonic()
        self._unconfirmed.discard(task)
        if code:
            self.heard.pop(task, None)
            if int(code) and not any(self.codes):
                self._unconfirmed = set(self.heard)
            self.codes.append(int(code))
        if resumed and not any(self.codes):
            self.disturbed = self._suspended = True

    @property
    def words(self) -> str:
        """Slurm's own, and those of a container that did not start. Enroot marks the cause, after much else."""
        causes_first = sorted(self._others, key=lambda line: "[ERROR]" not in line)
        lines = dict.fromkeys(" ".join(_FRAME.sub("", line).split()) for line in causes_first)
        return shorten("; ".join(filter(None, lines)), _MOST_CHARACTERS) or "it gave no reason"

    def exit_code(self, srun_code: int, end_state: Callable[[], str]) -> int:
        """The command's own, after the job has ended. Raises an error where the command did not end by itself.

        `end_state` asks the controller why it ended the job. The node says so too, but its words can come too late.
        """
        said, failure = "\n".join(self._others), next(filter(None, self.codes), 0)
        if not self.nodes:
            raise self._never_started(said, srun_code)
        if len(self.codes) == self.tasks and not (failure or self.disturbed):
            return 0
        cut_short = not failure or self.disturbed or _ENDED_BY_SLURM.search(said)
        aborted = _ABORTED in said and "TASK FAILURE" not in said
        state = end_state() if cut_short or aborted else ""
        if state == "OUT_OF_MEMORY" or _MEMORY.search(said):
            raise UnavailableError(f"The job ran out of memory ({self.words}); raise --mem in `slurm.{self.key}`.")
        if state == "TIMEOUT" or "DUE TO TIME LIMIT" in said:
            raise UnavailableError(f"The job ran out of time ({self.words}); raise --time in `slurm.{self.key}`.")
        if state in _STATES_IN_WORDS:
            raise self.lost(_STATES_IN_WORDS[state])
        if cut_short:
            # Slurm also resumes a job in order to end it, and then says why.
            paused = self._suspended and "CANCELLED" not in said and not _ENDED_BY_SLURM.search(said)
            raise self.lost("it was suspended" if paused else self.words)
        if (started := len(self.heard) + len(self.codes)) < self.tasks:
            raise self.lost(f"a task failed while only {started} of {self.tasks} had started")
        if self._unconfirmed:
            raise self.lost(f"a task failed after task {min(self._unconfirmed)} had fallen silent")
        if aborted:
            raise self.lost(self.words)
        return failure

    def lost(self, why: str) -> LostError:
        where = f"on {', '.join(sorted(self.nodes))}" if self.nodes else "before it started"
        return LostError(f"Lost the job {where} ({why}); if that goes on, choose other nodes in `slurm.{self.key}`.")

    def _never_started(self, said: str, srun_code: int) -> UserError:
        if _UNREACHABLE.search(said):
            return OutageError(f"Slurm does not answer ({self.words}); check its controller.")
        bad_option = srun_code == _BAD_OPTION_CODE and not re.search(r"task \d+|StepId|job \d+", said)
        if (bad_option or _REFUSAL.search(said)) and not _NOT_NOW.search(said):
            return Refused(self.key, self.words)
        if srun_code < 0 or "cancelled" in said.lower() or _ABORTED in said or _ENDED_BY_SLURM.search(said):
            return self.lost(self.words)
        return UnavailableError(f"The job did not start ({self.words}); check the node, the image and `mounts`.")
