"""Releases as subjects and lines, and the failure as their trials are judged for it."""

import re
from collections.abc import Sequence
from datetime import date
from functools import cached_property

from packaging.version import InvalidVersion, Version

from bot.history.releases import list_artifacts
from bot.inquiry.case import Case
from bot.inquiry.dispatch.sampling import sample
from bot.inquiry.evidence.judge import Seen, Target
from bot.record.history import Line, Stretch, Subject
from bot.record.releases import RELEASES, PackageQuestion
from workers.diagnosis import Failure
from workers.git.repository import Commit
from workers.trial import Artifact

FIRST_RUNS = 4
"""Runs of the bad end. A test that fails in all of them is taken as steady, until any release shows otherwise."""
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_NEAREST_NAMED = 3


class Shelf:
    """The artifacts of the package that was asked about."""

    def __init__(self, case: Case, asked: PackageQuestion) -> None:
        self.case, self.asked = case, asked
        kept = case.history.releases

        def keep(found: list[Artifact]) -> None:
            kept.artifacts = found

        self.all = case.need("the list of releases", kept.artifacts, lambda s: list_artifacts(s, asked), keep)
        self.releases = [artifact for artifact in self.all if artifact.kind != "nightly"] or self.all

    def named(self, end: str, role: str) -> Artifact:
        """The artifact that a version names, or the newest one on a date."""
        if _DATE.fullmatch(end):
            return self._on(end, role)
        try:
            wanted = Version(end.removeprefix(f"{self.asked.name}-"))
        except InvalidVersion:
            reason = f"The {role} end {end!r} is neither a release nor a date; write it like 0.6.1 or 2025-05-21."
            raise self.case.halt(reason, setup_error=True) from None
        older = [artifact for artifact in self.all if Version(artifact.version) <= wanted]
        if older and Version(older[-1].version) == wanted:
            return older[-1]
        at = sum(Version(artifact.version) < wanted for artifact in self.releases)
        nearest = self.releases[max(0, at - _NEAREST_NAMED) : at + _NEAREST_NAMED]
        reason = f"{self.asked.name} has no release {end}; the nearest are {', '.join(a.version for a in nearest)}."
        raise self.case.halt(reason, setup_error=True)

    def _on(self, day: str, role: str) -> Artifact:
        try:
            date.fromisoformat(day)
        except ValueError:
            raise self.case.halt(f"The {role} end {day} is no date; write YYYY-MM-DD.", setup_error=True) from None
        if out := [artifact for artifact in self.all if artifact.date and artifact.date <= day]:
            return out[-1]
        dated = any(artifact.date for artifact in self.all)
        why = f"{self.asked.name} had no release by {day}" if dated else "The package index gives no dates"
        raise self.case.halt(f"{why}; give a release as the {role} end.", setup_error=True)

    def between(self, older: Artifact | None, newer: Artifact | None, kind: str = "release") -> list[Artifact]:
        """Those of a kind strictly between two artifacts, oldest first. None leaves that side open."""
        start = self.all.index(older) + 1 if older else 0
        return [each for each in self.all[start : self.all.index(newer) if newer else None] if each.kind == kind]

    def subject(self, artifact: Artifact) -> Subject:
        return Subject(xla="", environment=self.case.request.environment, prebuilt=artifact)

    def line(self, artifacts: Sequence[Artifact], *, newest_first: bool = False) -> Line:
        return Line(
            repository=RELEASES,
            url="",
            newest_first=newest_first,
            commits=[Commit(sha=each.version, title=each.name, date=each.date or "") for each in artifacts],
            stretches=[Stretch(start=at, setups=(self.subject(each),)) for at, each in enumerate(artifacts)],
        )

    @property
    def failures(self) -> tuple[Failure, ...]:
        return self.case.bisection.target.failures if self.case.bisection.target else ()

    @cached_property
    def target(self) -> Target:
        """Steady for as long as no trial has shown otherwise."""
        ledger, worse = self.case.ledger, self.case.target().worse
        steady = not (ledger.flaky or ledger.incidents)
        target = Target(self.failures, has_test=True, step="test", worse=worse, reworded=True, steady=steady)
        plain = [trial for trial in self.case.trusted if not trial.subject.is_switched]
        return target.contrasted_in(plain) if self.failures else target

    def run(self, artifact: Artifact, runs: int, activity: str) -> Seen:
        return sample(self.case, [self.subject(artifact)], self.target, runs, activity)[0]
