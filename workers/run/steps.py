"""The build and the test runs of a trial, and what their exits and logs say."""

import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError

from workers.config.variables import mask_secrets_in, redact
from workers.diagnosis import cannot_start, diagnose, diagnose_text, read_pass, shows, untested
from workers.executors.step import KILLED, Executor, Exit, Step
from workers.host.disk_watch import DiskWatch
from workers.host.workspace import Workspace
from workers.run.bazel import assess
from workers.run.installing import installer_variables, wrongly_loaded
from workers.run.measurements import read_measurements
from workers.run.metric import read_metric
from workers.run.patch_commands import after_patch_commands
from workers.run.surveying import clear_dumps, read_survey
from workers.run.testing import first_match, full_command, kept_output
from workers.run.trial_log import TrialLog, read_tail
from workers.system.folders import read_untrusted_tail, remove_tree
from workers.trial import SKIP_EXIT_CODE, TRUSTED, Nodes, Replayed, StepResult, Survey, TrialSpec, Trouble

_METRIC_BYTES, _MEASUREMENT_BYTES, _REPLAY_BYTES = 1 << 20, 8 << 10, 4 << 20
_UNCAPTURED = 'export PYTEST_ADDOPTS="$PYTEST_ADDOPTS --capture=sys"\n'
CANCELLED = Trouble(kind="cancelled", reason="The trial was no longer needed.")
DISK_FULL = Trouble(kind="infrastructure", reason="A worker's disk is full; make room, or lower `worker.cache_gb`.")


class Stopped(Exception):
    """The trial cannot go on, for a reason that says nothing about its commit."""

    def __init__(self, trouble: Trouble, step: StepResult | None = None) -> None:
        self.trouble = trouble
        self.step = step


@dataclass
class Steps:
    spec: TrialSpec
    executor: Executor
    workspace: Workspace
    log: TrialLog
    cancelled: threading.Event
    actions: int | None = None
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    nodes: Nodes = field(default_factory=Nodes)
    waited_seconds: float = 0
    node_seconds: float = 0
    """The time of its tests on a cluster, times their nodes."""
    _under_pytest: bool = False

    @property
    def build_is_test(self) -> bool:
        """Whether the build gets what a test would. It asked for GPUs, and no other step could use them."""
        return bool(self.spec.recipe.gpus and self.spec.recipe.build_is_test and not self.spec.prebuilt)

    def build(self) -> StepResult:
        recipe = self.spec.recipe
        command = after_patch_commands(recipe.build, self.spec.patches, self.workspace.report)
        if command is None:
            return StepResult(exit_code=0, seconds=0)
        if self.spec.prebuilt:
            return self._install(command)
        tests = recipe.build_is_test and any(failure.test for failure in self.spec.watch)
        ended, result, disk = self._run("build", command, recipe.build_seconds, tests=tests)
        # A build that hangs says nothing of its commit, unless it had printed the sought error by then.
        if ended.interruption == "timeout" and self._is_sought(result):
            return result
        trouble = self._interruption(ended, disk, "build")
        if recipe.bazel and not trouble:
            assessment = assess(self.workspace.report, result.exit_code, sought=self._is_sought(result))
            self.actions, trouble = assessment.actions, assessment.trouble
        if trouble := self._unless_sought(trouble, result):
            raise Stopped(trouble, result)
        return result

    def _install(self, command: str) -> StepResult:
        """A release that cannot be installed is skipped by the command. Any other failure is the machine's."""
        seconds, variables = self.spec.recipe.build_seconds, installer_variables(self.workspace, self.spec.trust)
        ended, result, disk = self._run("install", command, seconds, tests=False, variables=variables)
        if trouble := self._interruption(ended, disk, "installation"):
            raise Stopped(trouble, result)
        if result.diagnosis and result.exit_code != SKIP_EXIT_CODE:
            reason = f"Cannot install {self.spec.name} ({result.diagnosis.key.error[:300]}); check uv's set-up."
            raise Stopped(Trouble(kind="infrastructure", reason=reason), result)
        return result

    def survey(self) -> Survey | None:
        """After the test runs: what they dumped, and what the build says about itself."""
        recipe = self.spec.recipe
        if recipe.survey is None:
            return None
        self._run("survey", recipe.survey, recipe.test_seconds, tests=False)
        survey = read_survey(self.workspace.report)
        clear_dumps(self.workspace.report)
        return survey

    def replay(self) -> Replayed | None:
        """After a captured test run. Its report is written as it goes, so a time limit loses only the last stage."""
        recipe = self.spec.recipe
        if recipe.replay is None:
            return None
        self._run("replay", recipe.replay, recipe.test_seconds, tests=False)
        remove_tree(self.workspace.out / "captured")
        with suppress(ValidationError):
            return Replayed.model_validate_json(
                redact(read_untrusted_tail(self.workspace.report, "replayed.json", _REPLAY_BYTES))
            )
        return None

    def tests(self) -> Iterator[StepResult]:
        recipe = self.spec.recipe
        for number in range(self.spec.runs if recipe.test else 0):
            if self.spec.prebuilt:
                self.workspace.renew_working_folder()
            if self.spec.prebuilt or not number:
                self.workspace.place(self.spec.files)
            ended, result, disk = self._run(f"test run {number + 1}", full_command(recipe), recipe.test_seconds)
            if self._pytest_hid_an_abort(result):
                again = self._run(
                    "test run with native output", _UNCAPTURED + full_command(recipe), recipe.test_seconds
                )
                ended, result, disk = again if again[1].exit_code == result.exit_code else (ended, result, disk)
            # A test that hangs is a failure that can be bisected.
            trouble = None if ended.interruption == "timeout" else self._interruption(ended, disk, "test")
            if trouble := self._unless_sought(trouble, result):
                raise Stopped(trouble, result)
            self._check_what_was_loaded(result)
            if number:
                result = result.but(printed=())
            yield result
            if result.exit_code == SKIP_EXIT_CODE:
                return

    def _check_what_was_loaded(self, result: StepResult) -> None:
        if not (self.spec.prebuilt and self.spec.recipe.build):
            return
        reason = wrongly_loaded(self.workspace.report, self.spec.name)
        started = not (result.diagnosis and cannot_start(result.diagnosis, result.exit_code))
        if reason and started and result.exit_code != SKIP_EXIT_CODE:
            raise Stopped(Trouble(kind="setup", reason=reason), result)

    def _pytest_hid_an_abort(self, result: StepResult) -> bool:
        """pytest captures what native code prints, and loses it when the process dies."""
        key = result.diagnosis.key if result.diagnosis else None
        return bool(key and key.weak and "Fatal Python error: Aborted" in key.error and self._under_pytest)

    def _unless_sought(self, trouble: Trouble | None, result: StepResult) -> Trouble | None:
        """The step's trouble. An error that looks like the machine's is none where it is the very failure sought."""
        found = result.diagnosis
        is_suspect = found and found.infrastructure and result.exit_code != SKIP_EXIT_CODE
        if not (found and is_suspect) or trouble == DISK_FULL or (trouble and trouble.kind != "infrastructure"):
            return trouble
        if result.matched is not None or self._is_sought(result):
            return None
        reason = f"The machine failed, not the commit ({found.key.error[:300]}); repair it, then retry."
        return (trouble or Trouble(kind="infrastructure", reason=reason)).but(diagnosis=found)

    def _run(
        self,
        title: str,
        command: str,
        seconds: float,
        *,
        tests: bool = True,
        variables: dict[str, str | Path] | None = None,
    ) -> tuple[Exit, StepResult, DiskWatch]:
        if self.cancelled.is_set():
            raise Stopped(CANCELLED)
        self.log.note(f"[{title} at {self.spec.name}]")
        recipe, output, started = self.spec.recipe, self.log.step_file, time.monotonic()
        disk = DiskWatch(self.workspace.state, self.workspace.root, self.workspace.cache.parent)
        variables = {**self._variables(), **(variables or {}), **self.secrets}
        builds = title in ("build", "install")
        is_test = not builds or self.build_is_test
        step = Step(command, variables, output, seconds, recipe.log_bytes, self.cancelled, disk.look, is_test)
        ended = self.executor.run(step)
        spent = time.monotonic() - started - ended.waited
        self.waited_seconds += ended.waited
        self.node_seconds += spent * len(ended.nodes) * is_test
        if ended.nodes:
            self.nodes = self.nodes.but(build=ended.nodes) if builds else self.nodes.but(test=ended.nodes)
        # Before anything reads the output, as a reader may cut a secret in two and keep one half.
        mask_secrets_in(output)
        result = self._read(StepResult(exit_code=ended.code, seconds=spent), step, ended, tests=tests)
        self._under_pytest = ended.code != 0 and "/_pytest/" in read_tail(output, _METRIC_BYTES)
        self.log.keep_step(result.diagnosis.key if result.diagnosis else None)
        doubt = f", but {result.untested}" if result.untested else ""
        where = f" on {', '.join(ended.nodes)}" if ended.nodes else ""
        self.log.note(f"[{title}: {ended.interruption or f'exit {ended.code}'} after {spent:.1f} s{where}{doubt}]")
        return ended, result, disk

    def _read(self, result: StepResult, step: Step, ended: Exit, *, tests: bool) -> StepResult:
        """Add what the step's output says. If it `tests`, an exit code of 0 must be borne out."""
        metric, watch = self.spec.recipe.metric, self.spec.watch
        if tests and self.spec.recipe.fail_on:
            result = result.but(matched=first_match(step.log, self.spec.recipe.fail_on))
        if tests and not (metric or ended.interruption):
            result = result.but(measurements=read_measurements(read_tail(step.log, _MEASUREMENT_BYTES)))
        if tests and self.spec.recipe.keeps_output:
            result = result.but(output=kept_output(self.workspace.report))
        if ended.interruption == "out of memory":
            return result.but(diagnosis=diagnose_text("", exit_code=KILLED))
        with step.log.open("rb") as stream:
            if ended.interruption == "timeout":
                return result.but(diagnosis=diagnose(stream, watch=watch, hung_after=step.seconds))
            if ended.interruption and ended.code:
                return result
            if ended.code:
                return result.but(diagnosis=diagnose(stream, watch=watch, exit_code=ended.code))
            value = read_metric(read_tail(step.log, _METRIC_BYTES), metric) if metric else None
            result = result.but(value=value, untested=untested(stream, watch) if tests else None)
            stream.seek(0)
            return result.but(printed=tuple(sorted(read_pass(stream))))

    def _is_sought(self, result: StepResult) -> bool:
        failures = result.diagnosis.failures if result.diagnosis else ()
        return any(shows(seen, target) for seen in failures for target in self.spec.watch)

    def _interruption(self, ended: Exit, disk: DiskWatch, step: str) -> Trouble | None:
        match ended.interruption:
            case "cancelled":
                return CANCELLED
            case "timeout":
                return Trouble(kind="limit", reason="The build ran past its time limit; raise `build_minutes`.")
            case "flood":
                return Trouble(kind="limit", reason=f"The {step} printed too much; raise `limits.log_mb`.")
            case "out of memory":
                reason = f"The {step} ran out of memory; raise `worker.memory_gb`, or build with fewer jobs."
                return Trouble(kind="infrastructure", reason=reason)
            case None:
                return DISK_FULL if ended.code and disk.was_full() else None

    def _variables(self) -> dict[str, str | Path]:
        spec, workspace = self.spec, self.workspace
        variables: dict[str, str | Path] = {
            **spec.recipe.variables,
            "XLA_BISECT_OUT": workspace.out,
            "XLA_BISECT_CACHE": workspace.cache,
            "XLA_BISECT_REPORT": workspace.report,
            "XLA_BISECT_KEEP": workspace.kept,
            "XLA_BISECT_FRESH": str(int(spec.fresh)),
            "XLA_BISECT_TRUSTED": str(int(spec.trust == TRUSTED)),
        }
        if spec.xla:
            variables |= {"XLA_DIR": workspace.checkouts["xla"].folder, "XLA_COMMIT": spec.xla.commit}
        if spec.via:
            variables["VIA_DIR"] = workspace.root / "via"
        if spec.recipe.bazel:
            variables["XLA_BISECT_VIA"] = " ".join(f"{source.repository}={source.name}" for source in spec.via)
            variables["XLA_BISECT_SCOPE"] = spec.scope.step if spec.scope else variables.get("XLA_BISECT_SCOPE", "full")
        if spec.scope:
            variables["XLA_BISECT_TARGETS"] = " ".join(spec.scope.targets)
            variables["XLA_BISECT_FILES"] = " ".join(spec.scope.files)
        for name in ("consumer", "project") if spec.prebuilt else ():
            # Empty where there is none, as the user's own variables reach a trial on this machine.
            source, checkout = workspace.sources.get(name), workspace.checkouts.get(name)
            variables[f"{name.upper()}_DIR"] = checkout.folder if checkout else ""
            variables[f"{name.upper()}_COMMIT"] = source.commit if source else ""
        if spec.dependency:
            variables["DEPENDENCY_DIR"] = workspace.checkouts["dependency"].folder
            variables["DEPENDENCY_COMMIT"] = spec.dependency.commit
        return variables
