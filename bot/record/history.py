"""What `prepare` read from git, so that `advance` never has to."""

from bisect import bisect_right
from collections.abc import Collection, Mapping
from itertools import pairwise

from bot.record.releases import RELEASES, ReleaseHistory
from workers.config.model import Model, Value, added
from workers.config.settings import DEFAULT_ENVIRONMENT
from workers.diagnosis.model import Diagnosis
from workers.git.repository import Commit
from workers.trial import Artifact, Installation, Patch

XLA = "xla"
CONSUMER = "consumer"
_SUSPECTS_KEPT = 5


class Replay(Value):
    """How to look for the fault among the programs of a test's run."""

    reference: Installation | None = None
    flags: str = ""
    """What is right: another environment, or else the same one with these flags."""
    switches: tuple[str, ...] = ()
    error: str = ""
    crashed: bool = False
    timed: bool = False
    is_xla: bool = False
    """What is known of the test's failure, which the fault must fit."""


class Via(Value):
    """A project between the consumer and XLA, as a trial builds it."""

    name: str
    project: str
    """OWNER/NAME."""
    repository: str
    """Bazel's name for it."""
    commit: str
    patches: tuple[str, ...] = ()
    """What the projects further out do to it."""


class Subject(Value):
    """Exactly what a trial builds."""

    xla: str
    """Empty for something prebuilt."""
    tree: str | None = None
    patches: tuple[str, ...] = ()
    """Keys of `History.patches`, in the order they are applied."""
    environment: str = DEFAULT_ENVIRONMENT
    dependency: str | None = None
    dependency_commit: str | None = None
    prebuilt: Artifact | None = added(None)
    variables: tuple[tuple[str, str], ...] = added(())
    """Environment variables that only the test sees."""
    surveyed: bool = added(False)
    """The test runs with XLA's dumps on, and the build is asked for its defaults."""
    installation: Installation | None = added(None)
    """What is installed beside something prebuilt. Without it, whatever that needs, as of its own day."""
    replay: Replay | None = added(None)
    remedy: bool = added(False)
    """Its last patch is tried as a workaround."""
    via: tuple[Via, ...] = added(())
    """Outermost first."""

    def depth_of(self, repository: str) -> int | None:
        """Where a project stands in `via`."""
        return next((depth for depth, project in enumerate(self.via) if project.name == repository), None)

    @property
    def all_patches(self) -> tuple[str, ...]:
        return (*(key for project in self.via for key in project.patches), *self.patches)

    @property
    def on_the_way(self) -> dict[str, str]:
        return {project.name: project.commit for project in self.via}

    @property
    def tries_a_cure(self) -> bool:
        return self.remedy or bool(self.variables)

    @property
    def is_forced(self) -> bool:
        """Whether it holds packages that do not accept each other, so that another failure is no surprise."""
        return bool(self.installation and self.installation.mixed)

    @property
    def is_switched(self) -> bool:
        """Whether its test runs otherwise than the user's own."""
        return bool(self.variables) or self.surveyed or self.replay is not None

    @property
    def name(self) -> str:
        """In a few words, for people."""
        if self.prebuilt is None:
            return self.xla[:10]
        switched = "".join(f" with {name}={value}" for name, value in self.variables)
        return (
            self.prebuilt.name
            + (f" at {self.tree[:10]}" if self.tree else "")
            + switched
            + " with dumps" * self.surveyed
        )

    def commit_of(self, repository: str) -> str | None:
        if repository == RELEASES:
            return self.prebuilt.version if self.prebuilt else None
        return {**self.on_the_way, XLA: self.xla, CONSUMER: self.tree}.get(repository, self.dependency_commit)


class Stretch(Value):
    """From position `start` on, these trees and patch sets can be tried, best first."""

    start: int
    setups: tuple[Subject, ...]
    applicable: tuple[tuple[str, ...], ...] = ()
    """Every whole patch set that applies here."""
    rejected: tuple[str, ...] = ()
    """The names of the head's patches that do not."""
    hopeless: bool = added(False)
    """No setup can build here, as is known beforehand."""


class Foreseen(Value):
    """The headers and labels that one of the consumer's trees lacks, from position `start` until before `stop`."""

    tree: str
    commit: str | None
    """The XLA commit that took them away. None if they are yet to be added."""
    start: int
    stop: int
    names: tuple[str, ...]
    can_be_mended: bool
    """Each has a replacement."""


class Suspect(Value):
    commit: str
    probability: float
    reasons: tuple[str, ...]


class Ranking(Value):
    suspects: tuple[Suspect, ...] = ()
    prior: tuple[float, ...] = ()
    """For the line's positions from 1 on."""

    def best_among(self, candidates: Collection[str]) -> tuple[Suspect, ...]:
        """The best suspects that a search has not ruled out."""
        left = set(candidates)
        return tuple(suspect for suspect in self.suspects if suspect.commit in left)[:_SUSPECTS_KEPT]


class Line(Model):
    """Commits from the good end, at position 0, to the bad end. Newest first when the answer is a fix."""

    repository: str = XLA
    """`xla`, `consumer`, or the name of a project on the way or of one of XLA's dependencies."""
    url: str
    commits: list[Commit]
    newest_first: bool = False
    stretches: list[Stretch]
    reverts: dict[int, int] = {}
    """For a commit's position, that of the later commit which says it reverts it."""
    ranking: Ranking | None = None
    other_rankings: dict[str, Ranking] = {}
    """For failures other than the target, by signature."""

    @property
    def size(self) -> int:
        return len(self.commits) - 1

    def change_at(self, position: int) -> Commit:
        """The commit that makes the difference between `position` and the position before it."""
        return self.commits[position - 1 if self.newest_first else position]

    def suspects_among(self, candidates: Collection[str]) -> tuple[Suspect, ...]:
        return self.ranking.best_among(candidates) if self.ranking else ()

    def stretch_at(self, position: int) -> Stretch:
        return self.stretches[bisect_right(self.stretches, position, key=lambda stretch: stretch.start) - 1]

    def subjects(self, position: int) -> list[Subject]:
        return [self.moved_to(position, setup) for setup in self.stretch_at(position).setups]

    def moved_to(self, position: int, subject: Subject) -> Subject:
        sha = self.commits[position].sha
        if self.repository == RELEASES:
            return subject
        if self.repository == XLA:
            return subject.but(xla=sha)
        if self.repository in subject.on_the_way:
            moved = (each.but(commit=sha) if each.name == self.repository else each for each in subject.via)
            return subject.but(via=tuple(moved))
        return subject.but(tree=sha) if self.repository == CONSUMER else subject.but(dependency_commit=sha)

    def with_patches_from(self, patches: Mapping[int, str]) -> "Line":
        """With each patch added from its position on, newest first. The plain setups remain, for where one fails."""
        stretches = []
        for start in sorted({*(stretch.start for stretch in self.stretches), *patches}):
            extra = tuple(patch for position, patch in sorted(patches.items(), reverse=True) if position <= start)
            plain = self.stretch_at(start)
            patched = tuple(setup.but(patches=setup.patches + extra) for setup in plain.setups[:1] if extra)
            stretches.append(
                plain.but(start=start, setups=patched + plain.setups, hopeless=plain.hopeless and not extra)
            )
        return self.but(stretches=stretches)

    def only_best(self, position: int) -> "Line":
        """The same commits, all with the setup that is best at one position."""
        return self.but(stretches=[Stretch(start=0, setups=self.stretch_at(position).setups[:1])])

    def pin_updates_on(self, xla: "Line") -> dict[int, range]:
        """For the consumer's line: each position that moves the pin, with the positions of `xla` that this brings in.

        The range is empty if the pin moves backward, or off that line.
        """
        places = {commit.sha: position for position, commit in enumerate(xla.commits)}
        pins = [(stretch.start, stretch.setups[0].xla) for stretch in self.stretches]
        return {
            at: range(places[old] + 1, places[new] + 1) if old in places and new in places else range(0)
            for (_, old), (at, new) in pairwise(pins)
            if old != new
        }

    def position_of(self, commit: str | None) -> int | None:
        return next((position for position, known in enumerate(self.commits) if known.sha == commit), None)


class DependencyMove(Value):
    name: str
    old: str
    new: str
    url: str | None = None


class ApiChange(Value):
    """What a culprit did to a header, a label or a declaration."""

    name: str
    detail: str
    before: str | None = None
    after: str | None = None
    in_consumer: bool = False
    """It is the consumer that uses it, so XLA meant the change and will not mend it."""


class Aftermath(Value):
    """What history says about a proven commit, without any build."""

    moves: tuple[DependencyMove, ...] = ()
    revert: Commit | None = None
    likely_fix: Commit | None = None
    fix_reasons: tuple[str, ...] = ()
    brought_in_by: str | None = None
    """The consumer's commit whose pin first held it."""
    api_changes: tuple[ApiChange, ...] = added(())


class Fate(Value):
    """What the diffs say about a commit that shows the target, before it is blamed."""

    undone_by: tuple[str, ...] = ()
    """Later commits of its line that take back much of its change, so that they may have cured it."""
    merged: str | None = None
    """If it is a merge, the tip of what it brings in."""


class PinnedState(Value):
    """An earlier commit of the consumer, with its own pin and patches."""

    updates_back: int
    subject: Subject


class PatchFailure(Value):
    """A patch of the consumer's head that does not apply at the bad end, when that is the failure asked about."""

    name: str
    diagnosis: Diagnosis


class Ends(Value):
    """The request's revisions, resolved."""

    upstream: str
    good: str | None = None
    bad: str | None = None
    revision: str | None = None
    base: str | None = None
    head: str | None = None
    good_subject: Subject | None = None
    """The consumer as it was: the base's tree and patches, on the good pin."""
    bad_subject: Subject | None = None
    other_changes: tuple[str, ...] = ()
    """The consumer's files that differ between base and head, beyond the pin."""
    submodule: str | None = None
    patch_failure: PatchFailure | None = None
    revision_in: str | None = added(None)
    """The project on the way that `revision` is a commit of."""
    notes: tuple[str, ...] = ()


class Problem(Value):
    reason: str
    setup_error: bool


class History(Model):
    ends: Ends | None = None
    patches: dict[str, Patch] = {}
    lines: dict[str, Line] = {}
    aftermaths: dict[str, Aftermath] = {}
    fates: dict[str, Fate] = added({})
    foreseen: tuple[Foreseen, ...] | None = added(None)
    adapted_stretches: dict[str, tuple[Stretch, ...]] = added({})
    """XLA's line with some foreseen breaks mended, by a digest of which."""
    adaptation: str | None = added(None)
    """The key of the patch that adapts the head to the bad pin. Empty if there is none."""
    earlier_states: list[PinnedState] | None = None
    derived_patches: dict[str, str | None] = {}
    """Reverts and picks by name, as keys of `patches`; None where one conflicts."""
    dependency_pins: dict[str, DependencyMove] | None = None
    """XLA's own pins at the two ends, moved or not."""
    releases: ReleaseHistory = added(ReleaseHistory())
    problems: dict[str, Problem] = {}
    """Why something could not be read, by the name of the reading."""
    faults: int = 0
    outage_since: float | None = None
    retry_at: float = 0

    def is_adapted(self, subject: Subject) -> bool:
        """Whether it has the consumer's tree patched to follow XLA's moves."""
        return any(self.patches[key].checkout == "consumer" for key in subject.patches if key in self.patches)

    def keep(self, patch: Patch) -> str:
        """Store a patch, and return its key."""
        self.patches[patch.id] = patch
        return patch.id

    def keep_derived(self, name: str, content: bytes | None) -> None:
        """Store a revert or a pick under its name. No content means that it conflicts."""
        self.derived_patches.setdefault(name, self.keep(Patch(name=name, content=content)) if content else None)
