"""The outcomes of applying a patch."""

from dataclasses import dataclass

from workers.trial import Patch

TOOL_SECONDS = 60


@dataclass(frozen=True)
class PatchedFile:
    content: bytes
    executable: bool = False
    link: bool = False
    """The content is the target of a symbolic link. No patch makes one."""


Files = dict[str, PatchedFile | None]
"""By path; None is a file that does not exist."""


class Refusal(Exception):
    """Why the patch at hand cannot be applied, with the tool's output if one ran."""

    def __init__(self, reason: str, output: str = "") -> None:
        super().__init__(reason)
        self.output = output


class PatchRejected(Exception):
    """A patch does not apply. `log` says so as a failed build's log would."""

    def __init__(self, patch: Patch, reason: str, output: str = "") -> None:
        headline = " ".join(f"Error applying patch {patch.name}: {reason}".splitlines())
        super().__init__(headline)
        self.patch = patch
        self.log = f"{headline}\n{output}".rstrip("\n") + "\n"
