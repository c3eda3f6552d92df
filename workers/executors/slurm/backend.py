"""The Slurm executor: which options and nodes each step asks for."""

import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial

from workers.config.errors import LostError, OutageError
from workers.executors.slurm.forms import on_the_node, runtime_for
from workers.executors.slurm.images import image_file
from workers.executors.slurm.job import Job, Launch
from workers.executors.step import Backend, Exit, Opened, Step
from workers.host.gpus import Gpu
from workers.host.slot import Slot
from workers.host.workspace import Workspace
from workers.leftovers import end_processes
from workers.system.slurm import ask, cancel_job
from workers.trial import Recipe, TrialSpec

_ASKS_FOR_GPUS = re.compile("--gpus|-G|--gres=.*gpu|--tres-per-task=.*gpu")


class SlurmBackend(Backend):
    uses_image = True

    @contextmanager
    def open(self, spec: TrialSpec, slot: Slot, cancelled: threading.Event) -> Iterator[Opened]:
        # Before the checkout, which such a job could still write to.
        if not cancel_job(slot.folder):
            raise OutageError("Slurm does not answer, and an earlier job may still run; check its controller.")
        runtime = runtime_for(spec)
        _check_test_options(spec, slot, cancelled)
        with ExitStack() as stack:
            # On a cluster of one machine, daemons that a step left are within our reach.
            stack.callback(end_processes, slot.folder)
            launch: Callable[[Step, Workspace], Launch] = partial(on_the_node, slot=slot.folder)
            image = digest = None
            if runtime:
                image, digest = stack.enter_context(image_file(runtime, slot, cancelled))
                launch = partial(runtime.launch, image)

            def executor_in(workspace: Workspace, gpus: Sequence[Gpu]) -> SlurmExecutor:
                return SlurmExecutor(spec, slot, lambda step: launch(step, workspace))

            yield Opened(executor_in, digest, str(image) if image else None)

    def check(self) -> str:
        partitions = ask("sinfo", "--noheader", "--format=%R").split()
        return f"{ask('srun', '--version').strip()}, with the partitions {', '.join(dict.fromkeys(partitions))}"


@dataclass
class SlurmExecutor:
    spec: TrialSpec
    slot: Slot
    launch: Callable[[Step], Launch]
    _nodes: tuple[str, ...] = ()
    """Those of its first step. A trial's test runs must all have the same, to be one machine's results."""

    def run(self, step: Step) -> Exit:
        spec = self.spec
        options = _test_options(spec.recipe) if step.is_test else spec.recipe.slurm.build
        wishes = []
        if wanted := self._nodes or (spec.on_nodes.test if step.is_test and spec.recipe.test else spec.on_nodes.build):
            wishes = [f"--nodelist={','.join(wanted)}"]
        elif spec.avoided_nodes:
            # A later --exclude replaces an earlier one.
            excluded = (re.sub("^(--exclude=|-x)", "", each) for each in options if re.match("--exclude=|-x", each))
            wishes = [f"--exclude={','.join([*excluded, *spec.avoided_nodes])}"]
        ended = Job(self.slot, spec.id, step, self.launch(step), options).run(wishes)
        if self._nodes and ended.nodes != self._nodes and ended.interruption != "cancelled":
            raise LostError(f"{', '.join(self._nodes)} went out of service between two test runs; see `sinfo`.")
        self._nodes = ended.nodes
        return ended


def _test_options(recipe: Recipe) -> list[str]:
    """`gpus` is for each node, as Slurm counts them. The config's own request for GPUs replaces it."""
    options = list(recipe.slurm.test)
    if not recipe.gpus or any(map(_ASKS_FOR_GPUS.match, options)):
        return options
    # A later --gres replaces an earlier one.
    others = [each.removeprefix("--gres=") for each in options if each.startswith("--gres=")]
    gpus = ":".join(filter(None, ["gpu", recipe.gpu_model, str(recipe.gpus)]))
    return [*options, f"--gres={','.join([*others, gpus])}"]


def _check_test_options(spec: TrialSpec, slot: Slot, cancelled: threading.Event) -> None:
    """Learn of a refusal before hours of building. Only a real job tells one from nodes that are down for now."""
    recipe = spec.recipe
    if not (recipe.test and spec.runs) or slot.status.holds == spec.build_key:
        return
    try:
        ask("srun", "--test-only", *_test_options(recipe), "true")
    except OutageError:
        step = Step(
            "true", {}, slot.folder / "check.log", recipe.test_seconds, recipe.log_bytes, cancelled, is_test=True
        )
        Job(slot, spec.id, step, Launch({}), _test_options(recipe)).run()
