"""What a container sees of its workspace. The paths are the same on every slot, so that caches hit."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from workers.config.errors import UserError
from workers.host.workspace import Workspace
from workers.trial import TrialSpec

if TYPE_CHECKING:
    from docker.types import Mount

    from workers.system.docker_engine import HostPaths

_ROOT = "/workspace"
# The checkouts belong to the worker's user, which git would otherwise refuse.
_GIT_TRUSTS_ALL = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "safe.directory", "GIT_CONFIG_VALUE_0": "*"}


class Bind(NamedTuple):
    source: Path
    target: str
    writable: bool = False


def inside(workspace: Workspace, path: Path) -> str:
    special = {workspace.cache: "/cache", workspace.tmp: "/tmp"}
    if workspace.cache in path.parents:
        return f"/cache/{path.relative_to(workspace.cache)}"
    return special.get(path) or f"{_ROOT}/{path.relative_to(workspace.root)}"


def variables_inside(workspace: Workspace, variables: Mapping[str, str | Path]) -> dict[str, str]:
    given = {**_GIT_TRUSTS_ALL, "HOME": workspace.home, "USER": "builder", **variables}
    return {name: inside(workspace, to) if isinstance(to, Path) else to for name, to in given.items()}


def workspace_binds(workspace: Workspace) -> list[Bind]:
    # Each folder is a mount of its own, so a build cannot swap one for a link that the host would follow.
    binds = [Bind(path, inside(workspace, path), writable=True) for path in (*workspace.writable, workspace.cache)]
    return binds + [Bind(source, target) for target, source in _git_metadata(workspace).items()]


def host_binds(mounts: Sequence[str]) -> list[Bind]:
    """The operator's `mounts`."""
    parts = ([*mount.split(":"), ""] for mount in mounts)
    return [Bind(Path(source), target, writable=mode != "ro") for source, target, mode, *_ in parts]


def refuse_mounts(spec: TrialSpec) -> None:
    """For a trial with no container. It sees every path as it is, so only a mount that moves one is an error."""
    for source, target, _ in host_binds(spec.recipe.mounts):
        if os.path.realpath(source) != os.path.realpath(target):
            raise UserError(f"Only a container can show {source} at {target}; give an image, or use that path itself.")


def workspace_mounts(workspace: Workspace, host: "HostPaths") -> "list[Mount]":
    return [bind(host.of(source), target, writable=writable) for source, target, writable in workspace_binds(workspace)]


def bind(source: str, target: str, *, writable: bool = False) -> "Mount":
    # Imported here, so that the other executors start without the Docker SDK's load time.
    from docker.types import Mount

    return Mount(target, source, type="bind", read_only=not writable)


def _git_metadata(workspace: Workspace) -> dict[str, Path]:
    """Lets a build run git in its checkouts. Lists of borrowed objects name host paths, so each gets a stand-in."""
    sources: dict[str, Path] = {}
    no_alternates = workspace.root / "git" / "no-alternates"
    no_alternates.parent.mkdir(exist_ok=True)
    no_alternates.touch()
    for name, checkout in workspace.checkouts.items():
        borrowed = {f"{_ROOT}/objects/{name}-{index}": folder for index, folder in enumerate(checkout.borrowed)}
        alternates = checkout.git_dir.with_name(f"{checkout.git_dir.name}-alternates")
        alternates.write_text(os.linesep.join([*borrowed, ""]))
        git_dir = inside(workspace, checkout.git_dir)
        sources |= {git_dir: checkout.git_dir, f"{git_dir}/objects/info/alternates": alternates} | borrowed
        for target, folder in borrowed.items():
            if (folder / "info/alternates").exists():
                sources[f"{target}/info/alternates"] = no_alternates
    return sources
