"""A pin, as found."""

from typing import Literal

from workers.config.errors import UserError
from workers.config.model import Value

Format = Literal["workspace", "module", "submodule", "variable", "pattern"]


class NoPinError(UserError):
    """The consumer names no XLA commit in any known way."""


class PinCopy(Value):
    file: str
    commit: str


class Patching(Value):
    """What a rule does to the sources that it has fetched."""

    patches: tuple[str, ...] = ()
    """Paths in the consumer, or `@NAME//PATH` in a project on the way."""
    patch_tool: str = "bazel"
    """`bazel` for Bazel's own patcher, or else the program that the consumer names. Untrusted, as are the flags."""
    patch_args: tuple[str, ...] = ("-p1",)
    patch_cmds: tuple[str, ...] = ()
    """Shell code, to run after the patches and only inside a trial."""


class Link(Patching):
    """A project between the consumer and XLA."""

    name: str
    commit: str
    file: str
    """The file that pins it, written like a patch."""
    project: str
    """OWNER/NAME."""
    repository: str
    """Bazel's name for it."""
    files: tuple[str, ...] = ()
    """Those of its own files that decide what it pins."""


class Pin(Patching):
    commit: str
    """As written: a full hash, a short one or a tag."""
    file: str
    """The consumer's file that an update edits."""
    format: Format = "workspace"
    url: str | None = None
    through: tuple[Link, ...] = ()
    """Outermost first."""
    written_in: str | None = None
    """For a pin through other projects, the file that names XLA's commit."""
    files: tuple[str, ...] = ()
    """Every file that holds a copy of the pin."""
    disagreeing: tuple[PinCopy, ...] = ()
    literals: tuple[str, ...] = ()
    """The hashes, checksums and versions that an update of the pin rewrites."""
    notes: tuple[str, ...] = ()
    """What the consumer does to XLA that a trial will not, in sentences for people."""

    def files_in(self, project: str) -> set[str]:
        """The files of a project on the way on which the pins and the patches further in depend."""
        prefix, patches = f"@{project}//", (path for rule in (self, *self.through) for path in rule.patches)
        read = {path for link in self.through if link.name == project for path in link.files}
        return read | {path.removeprefix(prefix) for path in patches if path.startswith(prefix)}


class DependencyPin(Value):
    revision: str
    url: str | None = None
    file: str
