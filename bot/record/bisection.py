"""The record that only the coordinator writes."""

from typing import Literal

from bot.record.history import XLA, History, Line, Subject
from bot.record.request import Request
from bot.record.triage import Triage
from bot.record.verdict import Verdict
from workers.config.model import Model, Versioned, added
from workers.diagnosis.model import Diagnosis, Failure
from workers.trial import SKIP_EXIT_CODE, KeptFiles, Nodes, StepResult, TrialResult, TrialScope, Trouble

TrialOutcome = Literal["running", "passed", "failed", "flaky", "skipped", "error", "cancelled"]
StepName = Literal["build", "test"]
State = Literal["queued", "running", "finished", "cancelled"]


def trial_number(trial_id: str) -> str:
    """What people call a trial, within its bisection."""
    return trial_id.rpartition("-")[2]


class Trial(Model):
    """One visit to a slot: a build unless the slot held it, then test runs."""

    id: str
    subject: Subject
    slot: str
    started: float
    finished: float | None = None
    rerun: bool = False
    distrusted: bool = False
    """It began before a `retry`, so it counts for nothing."""
    stopping: bool = False
    result: TrialResult | None = None
    outcome: TrialOutcome = "running"
    """How it bears on the target, as last judged."""
    scope: TrialScope | None = added(None)
    repeat: bool = added(False)
    """It was made to check earlier trials, not to narrow the range."""
    doubted: bool = added(False)
    """Later trials contradict it, as last judged."""
    on_nodes: Nodes = added(Nodes())
    avoided_nodes: tuple[str, ...] = added(())
    """What it asked of a cluster. Its result says which nodes it got."""

    @property
    def scope_run(self) -> TrialScope | None:
        """The scope that it really had, as a build widens by itself where the narrow target is missing."""
        return None if self.result and self.result.widened else self.scope

    @property
    def number(self) -> str:
        return trial_number(self.id)

    @property
    def kept(self) -> KeptFiles:
        return self.result.kept if self.result else KeptFiles()

    @property
    def runs(self) -> tuple[StepResult, ...]:
        return self.result.runs if self.result else ()

    @property
    def steps(self) -> list[tuple[StepName, StepResult]]:
        """The steps that ran to their end."""
        steps: list[tuple[StepName, StepResult]] = [("test", run) for run in self.runs]
        if self.result and self.result.build and not (self.result.trouble and self.result.build.exit_code):
            steps.insert(0, ("build", self.result.build))
        return steps

    @property
    def diagnoses(self) -> list[Diagnosis]:
        """How it failed, leaving out the steps that asked to be skipped."""
        return [step.diagnosis for _, step in self.steps if step.diagnosis and step.exit_code != SKIP_EXIT_CODE]

    @property
    def values(self) -> list[float]:
        """The metric, as each run that passed measured it."""
        return [run.value for run in self.runs if run.value is not None and not (run.exit_code or run.untested)]

    def nodes(self, step: StepName) -> tuple[str, ...]:
        """Those of a cluster that a step got."""
        nodes = self.result.nodes if self.result else Nodes()
        return tuple(sorted(nodes.test if step == "test" else nodes.build))

    def trouble(self, *kinds: str) -> Trouble | None:
        """Its trouble, if that is of one of these kinds."""
        trouble = self.result.trouble if self.result else None
        return trouble if trouble and trouble.kind in kinds else None

    @property
    def met_outage(self) -> bool:
        return bool(self.result and self.result.trouble and self.result.trouble.outage)

    @property
    def seconds_spent(self) -> float:
        """What counts toward a budget of hours."""
        return self.result.seconds if self.result and not self.met_outage else 0

    @property
    def built(self) -> bool:
        """Whether it built from source."""
        return bool(self.result and self.result.build and not (self.result.reused_from or self.subject.prebuilt))


class Wait(Model):
    """A running trial's wait for a GPU, or in a cluster's queue."""

    words: str
    """Those after "waiting". They may quote Slurm."""
    since: float
    shown: bool = False
    """It has lasted long enough to tell of."""


class Progress(Model):
    activity: str = "Reading the history"
    line: str | None = None
    """The key in `History.lines` of the line being searched."""
    candidates: list[int] = []
    belief: list[float] = []
    """For the line's positions from 1 on."""
    place: int | None = None
    """The place in the queue for a worker, from 1."""
    waiting_for: str | None = None
    """Why nothing can start, as a sentence."""
    waiting_since: float | None = None
    setback: str | None = None
    """Why the last trial is being tried again."""
    seconds_left: float | None = None
    so_far: Verdict | None = None
    """What is already established, while further questions are looked into."""
    triage: Triage | None = added(None)
    """What the releases have shown so far."""
    waits: dict[str, Wait] = added({})
    """By trial."""

    def wait_of(self, trial: Trial) -> str | None:
        """What a trial is waiting for, as the words after "waiting", once that is worth telling."""
        wait = self.waits.get(trial.id)
        return wait.words if wait and wait.shown else None


class Drift(Model):
    """A step in the metric vanished when a machine measured both its sides again."""

    machine: str
    trials: int
    """How many trials there were by then."""


class Round(Model):
    """What stood before a `retry`."""

    verdict: Verdict
    trials: list[Trial]


class Bisection(Versioned):
    id: str
    request: Request
    created: float
    started: float | None = None
    finished: float | None = None
    cancelled: bool = False
    history: History = History()
    target: Diagnosis | None = None
    trials: list[Trial] = []
    progress: Progress = Progress()
    verdict: Verdict | None = None
    earlier_rounds: list[Round] = []
    target_trial: str | None = added(None)
    """With no log, the trial that the target was learnt from."""
    resumed_after: int = added(0)
    """How many trials there were when `run` last resumed it. Their commands may have been edited since."""
    drifts: list[Drift] = added([])

    @property
    def state(self) -> State:
        if self.verdict:
            return "cancelled" if self.cancelled else "finished"
        return "running" if self.trials else "queued"

    @property
    def answer(self) -> Verdict | None:
        """The verdict, or what is established while further questions are looked into."""
        return self.verdict or self.progress.so_far

    @property
    def triage(self) -> Triage | None:
        return self.verdict.triage if self.verdict else self.progress.triage

    @property
    def searched_line(self) -> Line | None:
        return self.history.lines.get(self.progress.line or XLA)

    @property
    def trials_of_all_rounds(self) -> list[Trial]:
        return [*(trial for done in self.earlier_rounds for trial in done.trials), *self.trials]

    @property
    def running(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.result is None]

    @property
    def active(self) -> bool:
        return self.verdict is None or bool(self.running)

    @property
    def builds(self) -> int:
        return sum(trial.built for trial in self.trials)

    @property
    def runs(self) -> int:
        return sum(len(trial.result.runs) for trial in self.trials if trial.result and not trial.result.reused_from)

    @property
    def sought(self) -> tuple[Failure, ...]:
        """The target's failures. Empty while it is unknown."""
        return self.target.failures if self.target else ()

    @property
    def near_misses(self) -> int:
        return sum(run.near_miss for trial in self.trials for run in trial.runs)

    @property
    def replays(self) -> int:
        return sum(trial.result.replayed.replays for trial in self.trials if trial.result and trial.result.replayed)

    @property
    def withdrawn(self) -> Verdict | None:
        """The verdict before the last `retry`, if the new one differs from it."""
        answers = [done.verdict for done in self.earlier_rounds if done.verdict.kind != "inconclusive"]
        if not answers or self.verdict is None or self.verdict.kind == "inconclusive":
            return None
        changed = (answers[-1].kind, answers[-1].commit) != (self.verdict.kind, self.verdict.commit)
        return answers[-1] if changed else None
