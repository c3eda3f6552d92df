"""A package's artifacts in order, and what a version or a date means among them."""

import re
from collections.abc import Iterable, Sequence
from datetime import date, timedelta

from packaging.version import InvalidVersion, Version

from bot.record.releases import PackageQuestion
from bot.record.triage import Pair
from workers.config.errors import UserError
from workers.trial import Artifact

_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_NEAREST_NAMED = 3
# With more bad releases than these, a bound reads better than a list.
_MOST_EXCLUDED = 6


class Catalogue:
    def __init__(self, name: str, artifacts: Iterable[Artifact]) -> None:
        """Of several artifacts with the same version, the last counts."""
        by_version = {Version(artifact.version): artifact for artifact in artifacts}
        self.name, self.all = name, [by_version[version] for version in sorted(by_version)]
        self.releases = [artifact for artifact in self.all if artifact.kind != "nightly"] or self.all

    def ends_of(self, asked: PackageQuestion) -> tuple[Artifact | None, Artifact]:
        """With no bad end given, it is the installed release if that is newer than the good end, or else the newest."""
        given_bad = asked.bad or (asked.installed and asked.installed.version)
        good = self.named(asked.good, "good") if asked.good else None
        bad = self.named(given_bad, "bad") if given_bad else self.releases[-1]
        if good and not asked.bad and self.all.index(bad) <= self.all.index(good):
            bad = self.releases[-1]
        if good and self.all.index(bad) <= self.all.index(good):
            problem = "is also the bad end" if good == bad else f"is newer than the bad end, {bad.version}"
            raise UserError(f"The good end, {good.name}, {problem}; give an older one, or none.")
        return good, bad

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

    def constraint(self, pair: Pair, failed: Sequence[Artifact], fixed: Artifact | None) -> str:
        """A requirement that avoids the releases after the pair's good one, and every other that was seen to fail."""
        fixed = fixed if fixed and fixed.kind == "release" else None
        stretch = dict.fromkeys([*self.between(pair.good, fixed), *failed])
        if fixed and len(stretch) <= _MOST_EXCLUDED:
            return self.name + ",".join(f"!={each.version}" for each in stretch)
        earlier = [f"!={each.version}" for each in failed if self.all.index(each) < self.all.index(pair.good)]
        first = next(iter(pair.unjudged), pair.bad.version)
        return self.name + ",".join([*earlier, f"<{re.sub(r'(?:[.]0)+$', '', first)}"])

    def images_around(self, older: Artifact, newer: Artifact) -> list[Artifact]:
        """One for each day, from before the older artifact to after the newer."""
        if not (older.date and newer.date):
            return []
        first, last = date.fromisoformat(older.date), date.fromisoformat(newer.date)
        days = ((first + timedelta(later)).isoformat() for later in range(-1, (last - first).days + 2))
        return [Artifact(package=self.name, version=day, kind="image", date=day) for day in days]
