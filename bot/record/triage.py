"""What was learnt with no source build."""

from collections.abc import Iterable
from statistics import median
from typing import Literal

from bot.record.releases import ReleaseSource, ReleaseSuspect
from workers.config.model import Value
from workers.diagnosis.model import Failure
from workers.trial import Artifact, Reproducer, StepResult

Variables = tuple[tuple[str, str], ...]
Side = Literal["xla", "jax"]
Programs = Literal["same", "different", "none"]


class Switch(Value):
    """A change to the test's environment variables that may cure a release."""

    kind: Literal["default", "pass", "feature", "level"]
    """A default that changed, set back; a pass or a feature, switched off; or a level, set to 0."""
    name: str
    variables: Variables
    forward: Variables = ()
    """For a default: what gives the good release the new one."""
    new: bool = False
    """The good release did not have it, or did not use it."""
    passes: int = 0
    reproduces: bool | None = None
    """Whether the good release fails with `forward`. None if that was not seen."""
    needs_code: bool = False
    """It is a setting of jax's that may read no variable."""
    same_output: bool = False
    """The test printed something, and just what it does with the good release."""

    @property
    def flag(self) -> str | None:
        """The flag of XLA's that it sets. A replay can try those, and not jax's settings."""
        return dict(self.variables).get("XLA_FLAGS")


class Pair(Value):
    good: Artifact
    bad: Artifact
    unjudged: tuple[str, ...] = ()
    """The versions between them, which cannot be installed or fail another way."""
    proven_on: str | None = None
    medians: tuple[float, float] | None = None
    """The metric at the good and at the bad one."""


class Blamed(Value):
    """What was proven to matter, between two neighbouring versions."""

    kind: Literal["package", "python", "project"]
    name: str
    good: str
    bad: str


class Triage(Value):
    package: str
    """The one whose releases the rest is about. That is the one to blame, if any is."""
    failing: Artifact | None = None
    """The earliest artifact of the last failing stretch that was seen."""
    failure: Failure | None = None
    releases: Pair | None = None
    nightlies: Pair | None = None
    fixed_in: Artifact | None = None
    fix_passes: int = 0
    """How many runs that release passed. No number of them rules out a rarer failure, so the report gives it."""
    still_fails_in: Artifact | None = None
    switches: tuple[Switch, ...] = ()
    """Those that cure it, narrowest first."""
    switches_tried: int | None = None
    only_timed: bool = False
    """The test may be about speed, so a cure may be fast and wrong."""
    backend: str | None = None
    programs: Programs | None = None
    """How what XLA was given compares between the good and the bad artifact. `none`: the bad one never got so far."""
    sources: tuple[ReleaseSource, ReleaseSource] | None = None
    suspects: tuple[ReleaseSuspect, ...] = ()
    notes: tuple[str, ...] = ()
    blamed: tuple[Blamed, ...] = ()
    side: Side | None = None
    constraint: str | None = None
    upgrade: Artifact | None = None
    """A newer release of another package, with which the failure goes."""
    changelog: str | None = None
    reproducer: Reproducer | None = None

    @property
    def pair(self) -> Pair | None:
        """The narrowest one."""
        return self.nightlies or self.releases

    def is_fast(self, runs: Iterable[StepResult]) -> bool | None:
        """Whether the runs' metric is nearer to the good release's than to the bad one's. None if there is none."""
        values = [run.value for run in runs if run.value is not None]
        if not (values and self.releases and self.releases.medians):
            return None
        from_good, from_bad = (abs(median(values) - each) for each in self.releases.medians)
        return from_good < from_bad

    def with_fix(self, pair: Pair, *, passes: int) -> "Triage":
        """The failure goes between the pair's `bad` and its later `good`. With no `passes`, it only becomes rarer."""
        if not passes:
            return self.noting(f"It is rarer in {pair.good.name}, but was seen there too, so that is no fix.")
        triage = self.but(fixed_in=pair.good, fix_passes=passes)
        if pair.medians:
            after, before = pair.medians
            triage = triage.noting(f"{pair.good.name} took the median from {before:.4g} to {after:.4g}.")
        if pair.unjudged:
            triage = triage.noting(f"The fix may be in {', '.join(pair.unjudged)} already, which could not be judged.")
        return triage

    def noting(self, *notes: str) -> "Triage":
        return self.but(notes=tuple(dict.fromkeys((*self.notes, *notes))))
