"""What a container sees of its workspace. The paths are the same on every slot, so that caches hit."""

import os
from pathlib import Path

from docker.types import Mount

from workers.host.workspace import Workspace
from workers.system.docker_engine import HostPaths

_ROOT = "/workspace"


def inside(workspace: Workspace, path: Path) -> str:
    special = {workspace.cache: "/cache", workspace.tmp: "/tmp"}
    if workspace.cache in path.parents:
        return f"/cache/{path.relative_to(workspace.cache)}"
    return special.get(path) or f"{_ROOT}/{path.relative_to(workspace.root)}"


def workspace_mounts(workspace: Workspace, host: HostPaths) -> list[Mount]:
    # Each folder is a mount of its own, so a build cannot swap one for a link that the host would follow.
    mounts = [bind(host.of(path), inside(workspace, path), writable=True) for path in workspace.writable]
    mounts.append(bind(host.of(workspace.cache), inside(workspace, workspace.cache), writable=True))
    return mounts + [bind(host.of(source), target) for target, source in _git_metadata(workspace).items()]


def bind(source: str, target: str, *, writable: bool = False) -> Mount:
    return Mount(target, source, type="bind", read_only=not writable)


def _git_metadata(workspace: Workspace) -> dict[str, Path]:
    """Lets a build run git in its checkouts. Lists of borrowed objects name host paths, so each gets a stand-in."""
    sources: dict[str, Path] = {}
    no_alternates = workspace.root / "git" / "no-alternates"
    no_alternates.parent.mkdir(exist_ok=True)
    no_alternates.touch()
    for name, checkout in workspace.checkouts.items():
        borrowed = {f"{_ROOT}/objects/{name}-{index}": folder for index, folder in enumerate(checkout.borrowed)}
        alternates = workspace.root / "git" / f"{name}-alternates"
        alternates.write_text(os.linesep.join([*borrowed, ""]))
        git_dir = inside(workspace, checkout.git_dir)
        sources |= {git_dir: checkout.git_dir, f"{git_dir}/objects/info/alternates": alternates} | borrowed
        for target, folder in borrowed.items():
            if (folder / "info/alternates").exists():
                sources[f"{target}/info/alternates"] = no_alternates
    return sources
