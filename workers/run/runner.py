"""Run one trial on a slot: check out, patch, build, test. Reports facts, and never raises."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial

from workers.config.errors import LostError, OutageError, UnavailableError, UnfitError, UserError
from workers.config.variables import redact
from workers.diagnosis import diagnose_text
from workers.executors import backend
from workers.executors.step import KILLED, NoSuchArtifact, Opened
from workers.git.errors import Abandoned
from workers.host.disk_space import discard, is_full, make_room, occupying
from workers.host.slot import Slot
from workers.host.workspace import Workspace
from workers.identity import result_key, warm_key
from workers.leftovers import STEP_LOG
from workers.patches import PatchRejected
from workers.run.checking_out import CheckingOut
from workers.run.gpu_loan import GpuLoan
from workers.run.grants import require_granted, secrets_of
from workers.run.installing import read_installation
from workers.run.kept_files import Packing
from workers.run.stages import analysed, project_arguments, remembered, widened
from workers.run.steps import CANCELLED, Steps, Stopped
from workers.run.trial_log import TrialLog
from workers.run.xla_use import watching_xla
from workers.trial import SKIP_EXIT_CODE, Recipe, StepResult, TrialResult, TrialSpec, Trouble, reaches_test

logger = logging.getLogger(__name__)


@dataclass
class TrialRun:
    spec: TrialSpec
    slot: Slot
    recall: Callable[[str], TrialResult | None]
    """Looks up a stored result by its reuse key."""
    fetch_token: Callable[[], str | None]
    cancelled: threading.Event = field(default_factory=threading.Event)

    def __post_init__(self) -> None:
        self.log = TrialLog(self.slot.folder / STEP_LOG)
        self.files = b""
        """Once it has ended, the zip archive of the files that it kept, if there are any."""
        self._result = TrialResult()

    def run(self) -> TrialResult:
        started = time.monotonic()
        self.slot.update(trial=self.spec.id)
        if self.slot.warm and (self.slot.warm.key != warm_key(self.spec) or self.spec.fresh):
            self.slot.cool()
        try:
            self._run()
        except PatchRejected as rejection:
            rejected = diagnose_text(rejection.log)
            self._result = self._result.but(rejected=rejected)
            self.log.note(rejection.log, rejected.key)
        except NoSuchArtifact as absence:
            self._result = self._result.but(build=StepResult(exit_code=SKIP_EXIT_CODE, seconds=0))
            self.log.note(f"[{absence}]")
        except Exception as error:
            trouble = _trouble(error, self.spec, cancelled=self.cancelled.is_set())
            self._result = self._result.but(trouble=trouble)
            self.slot.cool()
            with suppress(OSError):
                self.log.close()
                self._give_back_room()
            self.log.note(f"[stopped: {trouble.reason}]")
        finally:
            self.slot.update(trial=None)
            if self.slot.warm:
                self.slot.warm.since = time.monotonic()
        seconds = time.monotonic() - started - self._result.waited_seconds
        return self._result.but(error_line=self._result.error_line or self.log.error_line, seconds=seconds)

    def _run(self) -> None:
        recipe = self.spec.recipe
        with ExitStack() as stack:
            require_granted(self.spec, self.slot.repos)
            secrets = secrets_of(self.spec)
            loan = GpuLoan(self.slot, recipe.own_gpus, recipe.gpu_model, self.cancelled)
            opened = stack.enter_context(backend(recipe.executor).open(self.spec, self.slot, self.cancelled))
            self._result = self._result.but(image_digest=opened.image_digest, image_source=opened.image_source)
            if any(self._answer_from_store(self._reuse_key(opened, model)) for model in loan.models):
                return
            workspace = Workspace(self.slot.folder, self.slot.state, self.spec, opened.image_digest)
            stack.enter_context(occupying(self.slot, workspace))
            kept = self.slot.workspace
            holds = self.slot.status.holds == self.spec.build_key and not self.spec.again
            if kept and kept.intact and kept.cache == workspace.cache and holds:
                workspace, building = kept, False
            else:
                self.slot.workspace, building = workspace, True
                self.slot.update(holds=None, commit=self.spec.xla.commit if self.spec.xla else None)
                CheckingOut(self.spec, workspace, self.fetch_token, self.cancelled).run()
            workspace.empty_kept()
            stack.callback(self._keep_files, workspace)
            steps = Steps(
                self.spec, opened.executor_in(workspace, ()), workspace, self.log, self.cancelled, secrets=secrets
            )
            stack.callback(self._note_conditions, opened, steps, loan)
            lent = partial(self._gpus_lent, opened, steps, loan)
            # Only repeats are watched, as one is always made before a failure is called older than the range.
            watched = self.spec.again and self.spec.xla
            ignored_xla = stack.enter_context(watching_xla(recipe, workspace)) if watched else bool
            try:
                with lent() if building and steps.build_is_test else nullcontext():
                    built = not building or self._build(steps)
            finally:
                if recipe.bazel:
                    self._result = self._result.but(
                        analysed=analysed(workspace.report),
                        remembered=remembered(workspace.report),
                        widened=widened(workspace.report),
                        project_arguments=project_arguments(workspace.report),
                    )
            if built and (self._result.widened or reaches_test(self.spec.scope)):
                # The GPUs stay for all the runs, so that they compare.
                with lent() if recipe.test and self.spec.runs else nullcontext():
                    self._test(steps)
            self._result = self._result.but(ignored_xla=ignored_xla())

    @contextmanager
    def _gpus_lent(self, opened: Opened, steps: Steps, loan: GpuLoan) -> Iterator[None]:
        with loan.held() as gpus:
            steps.executor = opened.executor_in(steps.workspace, gpus)
            try:
                yield
            finally:
                if self.slot.warm and self.slot.warm.has_gpus:
                    self.slot.cool()

    def _note_conditions(self, opened: Opened, steps: Steps, loan: GpuLoan) -> None:
        recipe, model = self.spec.recipe, loan.models[0]
        self._result = self._result.but(
            gpu_model=model if recipe.own_gpus or not recipe.gpus else recipe.gpu_model,
            reuse_key=self._reuse_key(opened, model),
            nodes=steps.nodes,
            gpus=loan.uuids,
            gpu_seconds=loan.held_seconds + steps.node_seconds * recipe.gpus,
            waited_seconds=loan.waited_seconds + steps.waited_seconds,
        )

    def _keep_files(self, workspace: Workspace) -> None:
        if self.spec.recipe.kept_bytes and not self.cancelled.is_set():
            packing = Packing(workspace.kept, self.spec.recipe)
            self.files, self._result = packing.archive, self._result.but(kept=packing.counts)
            self.log.note(packing.notes)
        # The folder has no cap, and its secrets are not masked.
        with suppress(OSError):
            workspace.empty_kept()

    def _give_back_room(self) -> None:
        if self.slot.workspace and is_full(self.slot):
            # A cache that is larger than the workspace goes too, or the next attempt would end the same way.
            make_room(self.slot)
            # Files that were written to a full disk may be cut short.
            discard(self.slot, self.slot.workspace.root)

    def _build(self, steps: Steps) -> bool:
        try:
            build = steps.build()
        except Stopped as stop:
            self._result = self._result.but(build=stop.step, actions=steps.actions)
            raise
        self._result = self._result.but(build=build, actions=steps.actions)
        if build.exit_code == 0:
            installed = read_installation(steps.workspace.report) if self.spec.prebuilt else None
            self._result = self._result.but(installed=installed)
            self.slot.update(holds=self.spec.build_key)
        return build.exit_code == 0

    def _test(self, steps: Steps) -> None:
        for run in steps.tests():
            self._result = self._result.but(runs=(*self._result.runs, run))
        self._result = self._result.but(survey=steps.survey(), replayed=steps.replay())

    def _reuse_key(self, opened: Opened, gpu_model: str | None) -> str | None:
        known = opened.repeatable and opened.image_digest
        return result_key(self.spec, known, gpu_model) if known else None

    def _answer_from_store(self, key: str | None) -> bool:
        """Take another bisection's result, if there is one."""
        spec = self.spec
        stored = self.recall(key) if key and spec.reuse else None
        if stored is None or stored.build is None or not _within_limits(stored, spec.recipe):
            return False
        if spec.runs and (stored.widened or reaches_test(spec.scope)) and not (stored.runs or stored.build.exit_code):
            return False
        self._result = stored.but(image_source=self._result.image_source, gpu_seconds=0, waited_seconds=0)
        self.log.note(f"[the result of trial {stored.reused_from} was reused]")
        return True


def _within_limits(stored: TrialResult, recipe: Recipe) -> bool:
    """Whether a stored result would be the same under this trial's time limits, which its key leaves out."""
    steps = [(stored.build, recipe.build_seconds), *((run, recipe.test_seconds) for run in stored.runs)]
    # A step that was stopped at its limit took at least that long, and one that ended by itself took less.
    return all((step.exit_code == KILLED) == (step.seconds >= limit) for step, limit in steps if step)


def _trouble(error: Exception, spec: TrialSpec, *, cancelled: bool) -> Trouble:
    if isinstance(error, Stopped):
        return error.trouble
    if isinstance(error, Abandoned) or (cancelled and isinstance(error, UnavailableError)):
        return CANCELLED
    if isinstance(error, UnfitError):
        return Trouble(kind="unfit", reason=redact(str(error)))
    if isinstance(error, LostError):
        return Trouble(kind="lost", reason=redact(str(error)))
    if isinstance(error, UnavailableError):
        return Trouble(kind="infrastructure", reason=redact(str(error)), outage=isinstance(error, OutageError))
    if isinstance(error, UserError):
        return Trouble(kind="setup", reason=redact(str(error)))
    if not isinstance(error, OSError):
        logger.exception("The trial %s failed in the worker", spec.id, extra={"bisection": spec.bisection})
    return Trouble(kind="infrastructure", reason=redact(f"The worker failed ({error}); check its disk and its log."))
