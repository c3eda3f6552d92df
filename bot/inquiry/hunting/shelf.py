"""Releases as subjects and lines, and the failure as their trials are judged for it."""

import re
from collections.abc import Mapping, Sequence
from datetime import date
from functools import partial

from packaging.version import InvalidVersion, Version

from bot.history.releases import list_artifacts
from bot.inquiry.case import Case
from bot.inquiry.dispatch.sampling import sample
from bot.inquiry.evidence.judge import Seen, Target
from bot.inquiry.hunting.track import line_of_releases
from bot.record.history import Line, Subject
from workers.diagnosis import Failure
from workers.trial import Artifact, Installation

FIRST_RUNS = 3
"""Runs of the bad end. A test that fails in all of them is taken as steady, until any trial shows otherwise."""
# A flaky test needs so many runs for a pass to mean something.
_FLAKY_RUNS = 12
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_NEAREST_NAMED = 3


def release_target(case: Case) -> Target:
    failures = case.bisection.target.failures if case.bisection.target else ()
    steady = not (case.ledger.flaky or case.ledger.incidents)
    target = Target(failures, has_test=True, step="test", worse=case.target().worse, reworded=True, steady=steady)
    return (
        target.contrasted_in([trial for trial in case.trusted if not trial.subject.is_switched]) if failures else target
    )


class Shelf:
    """The artifacts of one package. Each is installed with what it needed in its day, or else beside what is `held`."""

    def __init__(
        self, case: Case, name: str, *, held: Installation | None = None, ends: Mapping[str, Subject] | None = None
    ) -> None:
        """`ends` has, by version, the subjects that were tried before this package was singled out."""
        assert case.request.package
        self.case, self.name, self.held, self.asked = case, name, held, case.request.package
        self.target, self._ends = release_target(case), {Version(each): end for each, end in (ends or {}).items()}
        kept, read = case.history.releases, partial(list_artifacts, asked=self.asked, name=name)
        if name == self.asked.name:
            listed = case.need("the list of releases", kept.artifacts, read, partial(setattr, kept, "artifacts"))
        else:
            keep = partial(kept.of_others.setdefault, name)
            listed = case.need(f"the releases of {name}", kept.of_others.get(name), read, keep)
        by_version = {version: Artifact(package=name, version=str(version)) for version in self._ends}
        by_version |= {Version(artifact.version): artifact for artifact in listed}
        self.all = [by_version[version] for version in sorted(by_version)]
        self.releases = [artifact for artifact in self.all if artifact.kind != "nightly"] or self.all

    def named(self, end: str, role: str) -> Artifact:
        """The artifact that a version names, or the newest one on a date."""
        if _DATE.fullmatch(end):
            return self._on(end, role)
        try:
            wanted = Version(end.removeprefix(f"{self.name}-"))
        except InvalidVersion:
            reason = f"The {role} end {end!r} is neither a release nor a date; write it like 0.6.1 or 2025-05-21."
            raise self.case.halt(reason, setup_error=True) from None
        older = [artifact for artifact in self.all if Version(artifact.version) <= wanted]
        if older and Version(older[-1].version) == wanted:
            return older[-1]
        at = sum(Version(artifact.version) < wanted for artifact in self.releases)
        nearest = self.releases[max(0, at - _NEAREST_NAMED) : at + _NEAREST_NAMED]
        reason = f"{self.name} has no release {end}; the nearest are {', '.join(a.version for a in nearest)}."
        raise self.case.halt(reason, setup_error=True)

    def _on(self, day: str, role: str) -> Artifact:
        try:
            date.fromisoformat(day)
        except ValueError:
            raise self.case.halt(f"The {role} end {day} is no date; write YYYY-MM-DD.", setup_error=True) from None
        if out := [artifact for artifact in self.all if artifact.date and artifact.date <= day]:
            return out[-1]
        dated = any(artifact.date for artifact in self.all)
        why = f"{self.name} had no release by {day}" if dated else "The package index gives no dates"
        raise self.case.halt(f"{why}; give a release as the {role} end.", setup_error=True)

    def between(self, older: Artifact | None, newer: Artifact | None, kind: str = "release") -> list[Artifact]:
        """Those of a kind strictly between two artifacts, oldest first. None leaves that side open."""
        start = self.all.index(older) + 1 if older else 0
        return [each for each in self.all[start : self.all.index(newer) if newer else None] if each.kind == kind]

    def nightlies_between(self, older: Artifact, newer: Artifact) -> list[Artifact]:
        """By version, or else by day: a release from a side branch sorts after nightlies that lead to a later one."""
        if found := self.between(older, newer, "nightly"):
            return found
        by_day = sorted(
            (each for each in self.all if each.kind == "nightly" and each.date), key=lambda each: each.date or ""
        )
        branched = next((each.date for each in reversed(self.between(None, older)) if each.date), None) or ""
        is_side_branch = older.date and newer.date and older.date > newer.date
        return [each for each in by_day if is_side_branch and branched < (each.date or "") < (newer.date or "")]

    def subject(self, artifact: Artifact) -> Subject:
        if artifact.kind != "image" and (end := self._ends.get(Version(artifact.version))):
            return end
        installed, beside = self.asked.installed, self.held
        if installed and not self.held and not self.asked.bad and artifact.version == installed.version:
            beside = installed.beside if artifact.is_on_index else None
        return Subject(xla="", environment=self.case.request.environment, prebuilt=artifact, installation=beside)

    def line(self, artifacts: Sequence[Artifact]) -> Line:
        return line_of_releases([self.subject(artifact) for artifact in artifacts])

    @property
    def failures(self) -> tuple[Failure, ...]:
        return self.target.failures

    @property
    def enough_runs(self) -> int:
        """Of a release outside a search."""
        return 1 if self.target.steady else _FLAKY_RUNS

    def run(self, artifact: Artifact, runs: int, activity: str) -> Seen:
        return sample(self.case, [self.subject(artifact)], self.target, runs, activity)[0]
