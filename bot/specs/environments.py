"""Python environments that lie between a good and a bad one, with some of the changes and not the others."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from bot.record.history import Subject
from bot.record.request import Request
from workers.presets.packages import KNOWN, family_of, package_of
from workers.trial import Artifact, Installation


@dataclass(frozen=True)
class Change:
    """One factor of an environment. A version is empty where the package is absent."""

    kind: Literal["package", "python", "project"]
    name: str
    good: str
    bad: str


Changes = frozenset[Change]


@dataclass(frozen=True)
class Environments:
    request: Request
    good: Subject
    bad: Subject
    before: Installation
    after: Installation
    """What the two subjects turned out to have installed."""

    @cached_property
    def changes(self) -> list[Change]:
        """New packages come first and dropped ones last, since the others may need them."""
        old, new = dict(self.before.packages), dict(self.after.packages)
        changes = [Change("package", name, old.get(name, ""), new.get(name, "")) for name in sorted({*old, *new})]
        changes.sort(key=lambda change: (not change.bad, bool(change.good)))
        changes.append(Change("python", "python", self.before.python, self.after.python))
        if project := self.request.package and self.request.package.project:
            commits = (end.project or project.source.commit for end in (self.before, self.after))
            changes.append(Change("project", project.name, *commits))
        return [change for change in changes if change.good != change.bad]

    def factors(self, split: str = "") -> list[Changes]:
        """Each change alone, but a package with its companions. The package to `split` is parted from them, last."""
        settings = self.request.settings
        heads = [name for name in {*KNOWN, *settings.packages} if package_of(settings, name).companions]
        groups: dict[str, set[Change]] = {}
        for change in self.changes:
            head = next((name for name in heads if change.name in family_of(settings, name)), change.name)
            key = f"{head} companions" if head == split != change.name else head
            groups.setdefault(key if change.kind == "package" else f"the {change.kind}", set()).add(change)
        last = {split: 1, f"{split} companions": 2}
        return [frozenset(groups[key]) for key in sorted(groups, key=lambda key: last.get(key, 0))]

    def mix(self, factors: Iterable[Changes]) -> Subject:
        """The good environment, with the changes of these factors."""
        taken, changes = frozenset[Change]().union(*factors), self.changes
        chosen, left = [each for each in changes if each in taken], [each for each in changes if each not in taken]
        if not (chosen and left):
            return self.bad if chosen else self.good
        assert self.good.prebuilt
        mix, versions = self.before, dict(self.before.packages)
        for change in chosen:
            if change.kind == "package":
                versions[change.name] = change.bad
            else:
                mix = mix.but(python=change.bad) if change.kind == "python" else mix.but(project=change.bad)
        parts_jax = all({"jax", "jaxlib"} & {change.name for change in side} for side in (chosen, left))
        mix = mix.but(packages=tuple(sorted(each for each in versions.items() if each[1])), mixed=parts_jax)
        package = self.good.prebuilt.package
        artifact = Artifact(package=package, version=self._label(package, chosen, left), kind="environment")
        return self.good.but(prebuilt=artifact, installation=mix)

    def _label(self, package: str, chosen: list[Change], left: list[Change]) -> str:
        if len(chosen) == 1 and chosen[0].name != package:
            return f"{self.good.name} with {chosen[0].name} {chosen[0].bad[:12] or 'removed'}"
        if len(left) == 1:
            return f"{self.bad.name} with {left[0].name} {left[0].good[:12] or 'removed'}"
        if len(chosen) == 1:
            return f"{package} {chosen[0].bad[:12]} alone"
        return f"{self.good.name} with {len(chosen)} of {len(chosen) + len(left)} changes"


def pythons_between(change: Change) -> list[str]:
    return [f"3.{minor}" for minor in range(int(change.good[2:]) + 1, int(change.bad[2:]))]


def with_version(subject: Subject, held: Installation, change: Change, version: str) -> Subject:
    """The subject with all else `held`, and the interpreter or the project at another version."""
    assert subject.prebuilt
    label = subject.prebuilt.but(kind="environment", version=f"{change.name} {version[:10]}")
    changed = held.but(python=version) if change.kind == "python" else held.but(project=version)
    return subject.but(prebuilt=label, installation=changed)
