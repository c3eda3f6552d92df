"""The three forms in which a step runs on a node: bare, in Apptainer, or through Pyxis."""

import os
import re
import shlex
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from workers.config.errors import UserError
from workers.config.settings import is_image_file
from workers.executors.mounts import Bind, host_binds, inside, refuse_mounts, variables_inside, workspace_binds
from workers.executors.slurm.job import Launch
from workers.executors.step import Step
from workers.host.workspace import Workspace
from workers.leftovers import SLOT_VARIABLE
from workers.system.slurm import ask
from workers.trial import TRUSTED, TrialSpec

_SQUASHED = (".sqsh", ".squashfs")


def on_the_node(step: Step, workspace: Workspace, slot: Path) -> Launch:
    variables = {name: str(value) for name, value in step.variables.items()}
    return Launch(variables | {SLOT_VARIABLE: str(slot)}, [f"--chdir={workspace.working_folder}"])


@dataclass
class Runtime(ABC):
    """What runs an image on the nodes."""

    spec: TrialSpec
    suffix = ""

    @abstractmethod
    def launch(self, image: Path, step: Step, workspace: Workspace) -> Launch: ...

    @abstractmethod
    def pulling(self, reference: str, file: Path) -> tuple[str, Launch]:
        """The command of a job that saves a registry's image as a file, and its launch."""

    def _binds(self, workspace: Workspace) -> list[str]:
        binds: list[Bind] = [*workspace_binds(workspace), *host_binds(self.spec.recipe.mounts)]
        return [f"{source}:{target}" + ":ro" * (not writable) for source, target, writable in binds]


class Apptainer(Runtime):
    suffix = ".sif"

    def launch(self, image: Path, step: Step, workspace: Workspace) -> Launch:
        recipe = self.spec.recipe
        # The node's devices and the site's own binds, such as a project's folders, are only for its users' code.
        hidden = ["--no-mount=home,cwd,tmp"]
        if self.spec.trust != TRUSTED:
            hidden = ["--contain", "--no-mount=home,cwd,tmp,hostfs,bind-paths"]
        runtime = [
            *("apptainer", "exec", *hidden, "--pid", "--ipc", "--no-privs", "--no-eval"),
            # Root would otherwise stay the node's root.
            *["--userns"] * (os.getuid() == 0),
            *["--nv"] * bool(step.is_test and recipe.gpus),
            *["--net", "--network=none"] * (not recipe.network),
            *(f"--bind={bind}" for bind in self._binds(workspace)),
            f"--pwd={inside(workspace, workspace.working_folder)}",
            str(image),
        ]
        return Launch(variables_inside(workspace, step.variables), runtime=runtime, contained=True)

    def pulling(self, reference: str, file: Path) -> tuple[str, Launch]:
        address = reference if "://" in reference else f"docker://{reference}"
        return shlex.join(["apptainer", "--quiet", "pull", "--disable-cache", "--force", str(file), address]), Launch(
            {}
        )


class Pyxis(Runtime):
    suffix = ".sqsh"
    _PLAIN = ("--no-container-mount-home", "--no-container-entrypoint", "--no-container-remap-root")
    # Enroot adds the driver where these ask for it, and CUDA images ask by themselves, which fails on a CPU node.
    # Slurm decides which GPUs the job can open.
    _DRIVER: ClassVar = {"NVIDIA_VISIBLE_DEVICES": "all", "NVIDIA_DRIVER_CAPABILITIES": "compute,utility"}
    _NO_DRIVER: ClassVar = {"NVIDIA_VISIBLE_DEVICES": "void"}

    def launch(self, image: Path, step: Step, workspace: Workspace) -> Launch:
        options = [
            f"--container-image={image}",
            f"--container-mounts={','.join(self._binds(workspace))}",
            f"--container-workdir={inside(workspace, workspace.working_folder)}",
            *self._PLAIN,
        ]
        return Launch(
            variables_inside(workspace, step.variables),
            options,
            runtime_variables=self._DRIVER if step.is_test and self.spec.recipe.gpus else self._NO_DRIVER,
            contained=True,
        )

    def pulling(self, reference: str, file: Path) -> tuple[str, Launch]:
        # Enroot parts a registry from the image's name with #.
        address = re.sub(r"^([^/#]*[.:][^/#]*|localhost)/", r"\1#", reference.removeprefix("docker://"))
        options = [f"--container-image={address}", f"--container-save={file}", *self._PLAIN]
        return "true", Launch({}, options, runtime_variables=self._NO_DRIVER)


def runtime_for(spec: TrialSpec) -> Runtime | None:
    """None if the steps run on the node itself. Refuses a trial that needs isolation which its form lacks."""
    recipe = spec.recipe
    if recipe.image and (recipe.slurm.container or _usual_runtime(recipe.image)) == "apptainer":
        return Apptainer(spec)
    form = "Pyxis" if recipe.image else "A job with no image"
    remedy = 'give an `image`, and set `slurm.container = "apptainer"`'
    if spec.trust != TRUSTED:
        raise UserError(f"{form} does not keep untrusted code from the bot's files and processes; {remedy}.")
    if not recipe.network:
        raise UserError(f"{form} cannot be cut off the network; remove `network = false`, or {remedy}.")
    if recipe.image:
        return Pyxis(spec)
    refuse_mounts(spec)
    return None


def _usual_runtime(image: str) -> str:
    if is_image_file(image):
        return "pyxis" if image.endswith(_SQUASHED) else "apptainer"
    return "pyxis" if "--container-image" in ask("srun", "--help") else "apptainer"
