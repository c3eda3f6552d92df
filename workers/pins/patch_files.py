"""Read the patches that a pin lists."""

from typing import Literal

from workers.config.errors import UserError
from workers.git.repository import Repository
from workers.git.snapshot import MIB, Snapshot
from workers.patches.patch_flags import joined, refused_flag
from workers.pins.model import Pin
from workers.trial import Patch

PATCH_BYTES = 8 * MIB
MOST_PATCHES = 200
_TOOLS: dict[str, Literal["patch", "git", "bazel"]] = {
    "patch": "patch",
    "gpatch": "patch",
    "git": "git",
    "bazel": "bazel",
}


def load_patches(repository: Repository, commit: str, pin: Pin) -> tuple[Patch, ...]:
    """The pin's patches with their content, in order. Refuses an unknown tool or an unsafe flag."""
    if not pin.patches:
        return ()
    snapshot = Snapshot(repository, commit, file_bytes=PATCH_BYTES)
    rule = f"The XLA rule of {snapshot.place}"
    if len(pin.patches) > MOST_PATCHES:
        raise UserError(f"{rule} lists more than {MOST_PATCHES} patches; combine some.")
    if not (tool := _TOOLS.get(pin.patch_tool)):
        raise UserError(f"{rule} patches with {pin.patch_tool!r}, which is never run; use `patch` or `git apply`.")
    if (flag := refused_flag(tool, pin.patch_args)) is not None:
        raise UserError(f"{rule} gives {tool} the flag {flag!r}, which is not known to be harmless; remove it.")
    snapshot.fetch(pin.patches)
    patches = []
    for path in pin.patches:
        content = snapshot.read(path)
        if content is None:
            raise UserError(
                f"{rule} lists the patch {path}, which is not a file there; add it, or take it off the list."
            )
        patches.append(Patch(name=path, content=content, tool=tool, args=joined(pin.patch_args)))
    return tuple(patches)
