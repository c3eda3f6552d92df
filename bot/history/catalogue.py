"""A package's artifacts in order, and what a version or a date means among them."""

import re
from collections.abc import Iterable
from datetime import date

from packaging.version import InvalidVersion, Version

from workers.config.errors import UserError
from workers.trial import Artifact

_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_NEAREST_NAMED = 3


class Catalogue:
    def __init__(self, name: str, artifacts: Iterable[Artifact]) -> None:
        """Of several artifacts with the same version, the last counts."""
        by_version = {Version(artifact.version): artifact for artifact in artifacts}
        self.name, self.all = name, [by_version[version] for version in sorted(by_version)]
        self.releases = [artifact for artifact in self.all if artifact.kind != "nightly"] or self.all

    def named(self, end: str, role: str) -> Artifact:
        """The artifact that a version names, or the newest one on a date."""
        if _DATE.fullmatch(end):
            return self._on(end, role)
        try:
            wanted = Version(end.removeprefix(f"{self.name}-"))
        except InvalidVersion:
            reason = f"The {role} end {end!r} is neither a release nor a date; write it like 0.6.1 or 2025-05-21."
            raise UserError(reason) from None
        older = [artifact for artifact in self.all if Version(artifact.version) <= wanted]
        if older and Version(older[-1].version) == wanted:
            return older[-1]
        at = sum(Version(artifact.version) < wanted for artifact in self.releases)
        nearest = self.releases[max(0, at - _NEAREST_NAMED) : at + _NEAREST_NAMED]
        reason = f"{self.name} has no release {end}; the nearest are {', '.join(a.version for a in nearest)}."
        raise UserError(reason)

    def _on(self, day: str, role: str) -> Artifact:
        try:
            date.fromisoformat(day)
        except ValueError:
            raise UserError(f"The {role} end {day} is no date; write YYYY-MM-DD.") from None
        if out := [artifact for artifact in self.all if artifact.date and artifact.date <= day]:
            return out[-1]
        dated = any(artifact.date for artifact in self.all)
        why = f"{self.name} had no release by {day}" if dated else "The package index gives no dates"
        raise UserError(f"{why}; give a release as the {role} end.")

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
