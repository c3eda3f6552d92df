"""What a check finds."""

from dataclasses import dataclass
from typing import Literal

from workers.config.model import Value
from workers.git.repository import Commit

Kind = Literal["header", "label", "symbol", "flag", "patch", "repository", "dependency", "deprecated"]


class Finding(Value):
    """One place in the consumer that the new pin breaks, or may break."""

    kind: Kind
    name: str
    """As the consumer writes it."""
    file: str
    line: int
    commit: str | None
    """The XLA commit that did it. None if no commit of the range did."""
    replacement: str | None = None
    certain: bool = False
    detail: str
    """What happened to it, as words that follow its name: "was removed"."""
    before: str | None = None
    after: str | None = None
    """With `before`, a symbol's declarations at the old and at the new pin."""


class Edit(Value):
    """New text for the lines from `line` to `last_line`, with its line ends. Empty text deletes them."""

    file: str
    line: int
    last_line: int
    text: str


@dataclass(frozen=True)
class Forecast:
    head: str
    old_pin: str
    new_pin: str
    commits: int
    findings: tuple[Finding, ...]
    """Certain ones first, deprecations last."""
    culprits: dict[str, Commit]
    """The commits that the findings name, by hash."""
    newest_clean: str | None
    """The commit nearest to the new pin at which the head has no certain finding."""
    edits: tuple[Edit, ...]
    patch: bytes
    """The edits as a diff against the head, for `git apply`."""
    notes: tuple[str, ...] = ()
    backward: bool = False

    @property
    def is_broken(self) -> bool:
        return any(finding.certain for finding in self.findings)
