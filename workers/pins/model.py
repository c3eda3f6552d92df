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


class Pin(Value):
    commit: str
    """As written: a full hash, a short one or a tag."""
    file: str
    format: Format = "workspace"
    url: str | None = None
    patches: tuple[str, ...] = ()
    patch_tool: str = "bazel"
    """`bazel` for Bazel's own patcher, or else the program that the consumer names. Untrusted, as are the flags."""
    patch_args: tuple[str, ...] = ("-p1",)
    files: tuple[str, ...] = ()
    """Every file that holds a copy of the pin."""
    disagreeing: tuple[PinCopy, ...] = ()
    literals: tuple[str, ...] = ()
    """The hashes, checksums and versions that an update of the pin rewrites."""
    notes: tuple[str, ...] = ()
    """What the consumer does to XLA that a trial will not, in sentences for people."""


class DependencyPin(Value):
    revision: str
    url: str | None = None
    file: str
