"""What a trial may have of the worker's machine beyond its workspace: mounts, secrets and options of Slurm.

A spec comes through Redis, so a worker grants only what its own config says.
"""

from collections.abc import Sequence

from workers.config.errors import UnfitError
from workers.config.settings import Repo
from workers.config.variables import read_secret
from workers.trial import TRUSTED, TrialSpec


def require_granted(spec: TrialSpec, repos: Sequence[Repo]) -> None:
    """`repos` are the worker's. With none, as in `run`, whoever wrote the spec is the operator."""
    refusals = [_not_granted(spec, repo) for repo in repos]
    if refusals and all(refusals):
        keys = " and ".join(f"`{key}`" for key in min(refusals, key=len))
        raise UnfitError(f"This worker's config lacks the trial's {keys}; give the worker the same config as the bot.")


def _not_granted(spec: TrialSpec, repo: Repo) -> list[str]:
    recipe = spec.recipe
    mounts = repo.mounts if spec.trust == TRUSTED or repo.untrusted_mounts else []
    granted = {
        "mounts": set(recipe.mounts) <= set(mounts),
        "secrets": set(recipe.secrets) <= set(repo.secrets),
        "slurm": recipe.executor != "slurm" or (repo.executor == "slurm" and recipe.slurm == repo.slurm),
    }
    return [key for key, given in granted.items() if not given]


def secrets_of(spec: TrialSpec) -> dict[str, str]:
    return {name: read_secret(name) for name in spec.recipe.secrets if spec.trust == TRUSTED}
