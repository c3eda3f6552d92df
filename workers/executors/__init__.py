"""Runs one step's command, on this machine, in a container or on a cluster. Does not read its output.

Each executor is a `Backend`, looked up here by the name that the config gives it.
"""

import pkgutil

from workers.config.settings import Executor
from workers.executors.step import Backend

# Loaded on first use, so that a local run starts without the Docker SDK's load time.
_BACKENDS: dict[Executor, str] = {
    "local": "workers.executors.local:LocalBackend",
    "docker": "workers.executors.container:DockerBackend",
    "slurm": "workers.executors.slurm.backend:SlurmBackend",
}


def backend(name: Executor) -> Backend:
    found: Backend = pkgutil.resolve_name(_BACKENDS[name])()
    return found
