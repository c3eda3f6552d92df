"""How a package's releases are installed and entered, as texts for `sh -c`. docs/triage.md describes them."""

import shlex
from collections.abc import Sequence

from workers.config.model import digest
from workers.config.settings import Package, Repo
from workers.presets import assignments, read_script

CACHE_FOLDER = "prebuilt"
"""Within a cache: the environments, and in a container uv's own cache."""
DOWNLOADS_FOLDER = f"{CACHE_FOLDER}/uv"
UNUSED_DAYS = 14
"""After so long the worker removes an environment."""
KNOWN = {
    "jax": Package(
        url="https://github.com/jax-ml/jax",
        extras=["cpu"],
        gpu_extras=["cuda12"],
        companions=["jaxlib"],
        plugins={"cuda12": "jax-cuda12-plugin", "cuda13": "jax-cuda13-plugin"},
        # A hit in the persistent cache would skip the compiler, and with it the switch under trial.
        variables={"JAX_ENABLE_COMPILATION_CACHE": "false"},
        # Without it jax falls back to the CPU, and a GPU test passes for the wrong reason.
        gpu_variables={"JAX_PLATFORMS": "cuda"},
        preset="jax-cpu",
        gpu_preset="jax",
    )
}
# A release supports its lowest Python and a few after it.
_PYTHONS_TRIED = 4


def package_of(repo: Repo, name: str) -> Package:
    """What is known of a package, with the repository's own settings for it on top."""
    known, own = KNOWN.get(name, Package()), repo.packages.get(name)
    return Package(**known.model_dump() | own.model_dump(exclude_defaults=True)) if own else known


def install_command(requirements: Sequence[str], *, before: str | None, python: int, index: str | None) -> str:
    """Makes the environment unless it is cached, and exits 125 if it cannot be made.

    It takes dependencies from `before` that day, for Python 3.`python` or one of the next, and also looks in `index`.
    """
    settings = {
        "before": before or "",
        "pythons": " ".join(f"3.{python + later}" for later in range(_PYTHONS_TRIED)),
        "index": index or "",
    }
    arguments = shlex.join(["set", "--", *requirements])
    return "\n".join(
        [_environment(requirements), *assignments(settings), arguments, read_script("packages/install.sh")]
    )


def in_environment(requirements: Sequence[str], command: str) -> str:
    """A command for which `python` is that of the environment with these requirements."""
    entering = 'unset PYTHONPATH PYTHONHOME; export VIRTUAL_ENV="$environment" PATH="$environment/bin:$PATH"'
    return "\n".join([_environment(requirements), entering, command])


def with_python(python: str, command: str) -> str:
    """A command for which `python` is an interpreter that exists already. A link to it would leave its environment."""
    stand_in = shlex.quote(f'#!/bin/sh\nexec {shlex.quote(python)} "$@"')
    return (
        f'folder=$XLA_BISECT_OUT/bin; mkdir -p "$folder"; echo {stand_in} >"$folder/python"\n'
        f'chmod +x "$folder/python"; export PATH="$folder:$PATH"\n{command}'
    )


def survey_command() -> str:
    """Writes the release's settings, and the flags that its XLA lists, to files in `$XLA_BISECT_REPORT`."""
    return read_script("packages/survey.sh")


def _environment(requirements: Sequence[str]) -> str:
    return f'environment="$XLA_BISECT_CACHE/{CACHE_FOLDER}/environments/{digest(*requirements)[:16]}"'
