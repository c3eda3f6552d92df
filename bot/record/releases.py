"""A package's releases: what was asked about them, and what was read for them."""

from workers.config.model import Model, Value
from workers.git.repository import Commit
from workers.trial import Artifact

RELEASES = "releases"
"""The `repository` of a line of releases, whose commits stand for them by their versions."""


class Installed(Value):
    """The release that the asker's own `python` has."""

    version: str
    python: str


class PackageQuestion(Value):
    """Each end is a release or a date, as it was typed."""

    name: str
    extras: tuple[str, ...] = ()
    good: str | None = None
    bad: str | None = None
    installed: Installed | None = None
    builds: bool = False
    """Go on with source builds in what the releases leave."""
    reads_xla: bool = True
    """False where no clone was named, and fetching XLA would take longer than all the rest."""


class ReleaseSource(Value):
    """What an artifact was built from."""

    tree: str
    xla: str
    patches: tuple[str, ...] = ()
    """Keys of `History.patches`."""


class ReleaseSuspect(Value):
    repository: str
    commit: Commit
    probability: float
    reasons: tuple[str, ...]


class ReleaseHistory(Model):
    artifacts: list[Artifact] | None = None
    """Releases and nightlies, in the order of their versions."""
    sources: dict[str, ReleaseSource] = {}
    defaults: dict[str, dict[str, str]] = {}
    """XLA's flags as each artifact's source sets them."""
    suspects: dict[str, list[ReleaseSuspect]] = {}
    """By repository and pair of artifacts."""
