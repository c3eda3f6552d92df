"""The answer, and the evidence for it."""

from typing import Literal, NewType

from bot.record.history import XLA, Aftermath, DependencyMove, Subject, Suspect
from bot.record.triage import Triage
from workers.config.model import Value, added
from workers.diagnosis.model import Failure
from workers.git.repository import Commit
from workers.trial import TrialScope

Kind = Literal[
    "culprit", "fix", "confirmed", "cleared", "range", "not_reproduced", "already_broken", "flaky", "inconclusive"
]
ANSWERS = ("culprit", "fix", "confirmed", "cleared")
Proven = NewType("Proven", Commit)
"""A commit that a report may name as a cause. Only `bot.inquiry.proof` makes one."""


class Evidence(Value):
    """All that was seen of one subject."""

    commit: Commit
    subject: Subject
    trial: str | None = None
    """The trial whose log shows it; None if no build was needed."""
    passes: int = 0
    failures: int = 0
    values: tuple[float, ...] = ()
    """The metric, as each run measured it."""
    repeated: bool = False
    """The counts are test runs, not builds."""
    failure: Failure | None = None
    """The target as it showed here, or else how the subject failed instead."""
    scope: TrialScope | None = added(None)
    """Set if only this part of the build was seen to pass or fail."""


class Slowdown(Value):
    size: float
    low: float
    high: float
    baseline: float


class Finding(Value):
    """The outcome of one search along one line."""

    kind: Kind
    repository: str = XLA
    url: str = ""
    commit: Proven | None = None
    candidates: tuple[str, ...] = ()
    failure: Failure | None = None
    good_side: Evidence | None = None
    bad_side: Evidence | None = None
    confidence: float | None = None
    differences: tuple[str, ...] = ()
    """How the conditions of the two sides differed, where they could not be made the same."""
    moved_to: Failure | None = None
    """For a fix that only moves the error: what fails after it."""
    slowdown: Slowdown | None = None
    proven_on: str | None = added(None)
    """The slot, or a cluster's nodes, that saw the failure come and go between the two sides."""
    proof_order: str = added("FPF")
    """What that machine saw, step by step: the failing side Fail, or the other Pass."""
    together: Commit | None = added(None)
    """The commit at which the failure begins, if it could not be parted from the `differences`."""

    @property
    def begins_at(self) -> Commit | None:
        """The commit at which the failure begins, whether or not it alone is the cause."""
        return self.commit or self.together

    @property
    def scope(self) -> TrialScope | None:
        """The narrowest part of the build that either side rests on."""
        return next((side.scope for side in (self.good_side, self.bad_side) if side and side.scope), None)

    @property
    def failing_side(self) -> Evidence | None:
        return next((side for side in (self.bad_side, self.good_side) if side and side.failures), None)


class ChainLink(Value):
    """A commit that showed the target but was reverted inside the range."""

    commit: Commit
    reverted_by: Commit
    cured: bool


class ToolchainRow(Value):
    axis: str | None
    environment: str
    outcome: Literal["passes", "fails", "fails another way", "not tried"]


class DependencyFinding(Value):
    move: DependencyMove
    inner: Finding | None = None


class Workaround(Value):
    kind: Literal["revert", "pick", "adapt"]
    """`adapt` patches the consumer, and the others XLA."""
    commit: Commit
    outcome: Literal["passes", "fails", "fails another way", "conflicts"]
    patch: str | None = None
    """A key of `History.patches`."""
    undone: tuple[Commit, ...] = added(())
    """Where it is no plain revert: the culprits that it undoes, in the files where that still applies."""


class Verdict(Finding):
    reason: str | None = None
    cause: Literal["consumer", "environment", "commands"] | None = None
    """What was shown to be at fault, when it is not XLA."""
    setup_error: bool = False
    """The request or the set-up is wrong; `reason` has the remedy."""
    verified: Commit | None = None
    """The commit that `verify` did not confirm."""
    suspects: tuple[Suspect, ...] = ()
    """Where to look instead."""
    chain: tuple[ChainLink, ...] = ()
    partial_fix: Finding | None = None
    """A commit that only moved the error."""
    breaks: tuple[Finding, ...] = ()
    other_failures: tuple[Failure, ...] = ()
    newest_pass: Commit | None = None
    aftermath: Aftermath | None = None
    workarounds: tuple[Workaround, ...] = ()
    toolchains: tuple[ToolchainRow, ...] = ()
    dependencies: tuple[DependencyFinding, ...] = ()
    failing_dependency: DependencyMove | None = None
    """The dependency that the error lies in, if its pin did not move."""
    notes: tuple[str, ...] = ()
    triage: Triage | None = added(None)

    def as_finding(self) -> Finding:
        return Finding.model_validate(dict(self))

    def noting(self, *notes: str) -> "Verdict":
        return self.but(notes=tuple(dict.fromkeys((*self.notes, *notes))))
