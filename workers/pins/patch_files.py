"""Read the patches that a pin lists."""

import json
from typing import Literal

from workers.config.errors import UserError
from workers.git.repository import Repository
from workers.git.snapshot import MIB, Snapshot
from workers.patches.patch_flags import joined, refused_flag
from workers.pins.model import Link, Patching, Pin
from workers.pins.projects import Projects
from workers.trial import Patch

PATCH_BYTES = 8 * MIB
MOST_PATCHES = 200
_TOOLS: dict[str, Literal["patch", "git", "bazel"]] = {
    "patch": "patch",
    "gpatch": "patch",
    "git": "git",
    "bazel": "bazel",
}


def load_patches(
    repository: Repository, commit: str, pin: Pin, projects: Projects | None = None, of: Link | None = None
) -> tuple[Patch, ...]:
    """XLA's patches with their content, or those `of` a project on the way, in order and with `patch_cmds` last."""
    rule, checkout = (of, f"via/{of.name}") if of else (pin, "xla")
    patches = _files(repository, commit, pin, rule, projects) if rule.patches else []
    if rule.patch_cmds:
        patches.append(Patch(name="patch_cmds", content=json.dumps(rule.patch_cmds).encode(), tool="commands", args=()))
    return tuple(patch.but(checkout=checkout) for patch in patches)


def _files(repository: Repository, commit: str, whole: Pin, pin: Patching, projects: Projects | None) -> list[Patch]:
    """Refuses an unknown tool or an unsafe flag."""
    snapshots = {"": Snapshot(repository, commit, file_bytes=PATCH_BYTES)}
    for link in whole.through:
        if projects and any(path.startswith(f"@{link.name}//") for path in pin.patches):
            snapshots[f"@{link.name}"] = projects.snapshot(link.project, link.commit, PATCH_BYTES)
    rule = f"The XLA rule of {snapshots[''].place}"
    if len(pin.patches) > MOST_PATCHES:
        raise UserError(f"{rule} lists more than {MOST_PATCHES} patches; combine some.")
    if not (tool := _TOOLS.get(pin.patch_tool)):
        raise UserError(f"{rule} patches with {pin.patch_tool!r}, which is never run; use `patch` or `git apply`.")
    if (flag := refused_flag(tool, pin.patch_args)) is not None:
        raise UserError(f"{rule} gives {tool} the flag {flag!r}, which is not known to be harmless; remove it.")
    snapshots[""].fetch(pin.patches)
    patches = []
    for path in pin.patches:
        project, _, inside = path.rpartition("//")
        content = snapshots[project].read(inside) if project in snapshots else None
        if content is None:
            raise UserError(
                f"{rule} lists the patch {path}, which is not a file there; add it, or take it off the list."
            )
        patches.append(Patch(name=path, content=content, tool=tool, args=joined(pin.patch_args)))
    return patches
