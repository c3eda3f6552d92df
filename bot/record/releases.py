"""A package's releases: what was asked about them, and what was read for them."""

from workers.config.model import Model, Value, added
from workers.git.repository import Commit
from workers.trial import Artifact, Installation, Source

RELEASES = "releases"
"""The `repository` of a line of releases, whose commits stand for them by their versions."""


class Installed(Value):
    """The release that the asker's own `python` has."""

    version: str
    python: str
    beside: Installation | None = added(None)
    """The rest of that environment."""


class Project(Value):
    """The asker's own code, in a copy of which the test runs."""

    name: str
    source: Source
    extras: tuple[str, ...] | None = None
    """Those to install it with. None if it is no package."""
    requirements: tuple[str, ...] = ()


class End(Value):
    """An end that is a whole environment."""

    name: str
    installation: Installation
    left_out: tuple[str, ...] = ()
    """Its packages that come from no index."""


class PackageQuestion(Value):
    """Each end is a release or a date, as it was typed."""

    name: str
    """Empty if any package may be the one."""
    extras: tuple[str, ...] = ()
    good: str | None = None
    bad: str | None = None
    installed: Installed | None = None
    builds: bool = False
    """Go on with source builds in what the releases leave."""
    reads_xla: bool = True
    """False where no clone was named, and fetching XLA would take longer than all the rest."""
    project: Project | None = added(None)
    ends: tuple[End, End] | None = added(None)
    """The good and the bad one, where they are environments and no releases."""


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
    of_others: dict[str, list[Artifact]] = {}
    """The same, for packages other than the one that was asked about."""
    project_commits: list[str] | None = None
    """Those between the project's two ends."""
    changelog: dict[str, str] = {}
    """What a release's changelog says of a commit or a setting."""
    sources: dict[str, ReleaseSource] = {}
    defaults: dict[str, dict[str, str]] = {}
    """XLA's flags as each artifact's source sets them."""
    suspects: dict[str, list[ReleaseSuspect]] = {}
    """By repository and pair of artifacts."""
