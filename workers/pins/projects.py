"""The projects that a pin may pass through on its way to XLA, and where each is found."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from workers.config.settings import Repo
from workers.git.mirror import open_source
from workers.git.repository import Repository
from workers.git.snapshot import PIN_FILE_BYTES, Snapshot

JAX, ENZYME_JAX = "jax-ml/jax", "EnzymeAD/Enzyme-JAX"
# What build files call them, as a repository or at the start of a variable. A fork goes by the same name.
_KNOWN = {"jax": JAX, "enzyme_ad": ENZYME_JAX, "enzymexla": ENZYME_JAX}


def name_of(project: str) -> str:
    """The NAME of OWNER/NAME."""
    return project.rpartition("/")[2]


def address_of(project: str, via: Mapping[str, str]) -> str:
    given = {name.lower(): address for name, address in via.items()}
    return given.get(project.lower(), f"https://github.com/{project}")


@dataclass(frozen=True)
class Projects:
    """Opens the projects that are known or that the config names, and no other: a pull request may name any address."""

    open: Callable[[str, str], Repository]
    """Takes an address, and a commit that is needed from it."""
    via: Mapping[str, str] = field(default_factory=dict)
    moved: Mapping[str, str] = field(default_factory=dict)
    """By NAME, the commit to read in place of the pinned one."""

    @classmethod
    def mirrored_in(cls, state: Path, settings: Repo) -> "Projects":
        return cls(lambda address, commit: open_source(address, state, [commit]), settings.via)

    def identify(self, called: str, url: str | None) -> str | None:
        """The OWNER/NAME of what a build file calls so and fetches from there, if it may be opened."""
        allowed = [*self.via, JAX, ENZYME_JAX]
        by_address = (project for project in allowed if (url or "").lower().endswith(f"/{project.lower()}"))
        by_name = (project for project in self.via if name_of(project).lower() == called.lower())
        return next(by_address, None) or next(by_name, None) or _KNOWN.get(called.lower())

    def snapshot(self, project: str, commit: str, file_bytes: int = PIN_FILE_BYTES) -> Snapshot:
        commit = self.moved.get(name_of(project), commit)
        repository = self.open(address_of(project, self.via), commit)
        problem = f"The pin passes through {project} at {commit[:40]}, which is not a commit of {repository.name}"
        remedy = f"fetch it, or say where it is with --via {project}=PATH or URL (`via` in the config)"
        return Snapshot(repository, repository.require(commit, problem, remedy), file_bytes=file_bytes)
