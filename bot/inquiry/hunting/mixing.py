"""Which of the things that differ between two Python environments matter: packages, the interpreter, the project."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from bot.inquiry.case import Case
from bot.inquiry.evidence.judge import Target
from bot.inquiry.hunting.boundary import Boundary
from bot.inquiry.hunting.hunt import Hunt
from bot.inquiry.hunting.track import line_of
from bot.record.history import Subject
from workers.presets.packages import KNOWN, family_of, package_of
from workers.trial import Artifact, Installation

# How much likelier a package is to matter if the failure names it. One that was asked about is as likely as the rest.
_NAMED = 10


@dataclass(frozen=True)
class Change:
    """One factor of an environment. A version is empty where the package is absent."""

    kind: Literal["package", "python", "project"]
    name: str
    good: str
    bad: str


Changes = frozenset[Change]


@dataclass(frozen=True)
class Cause:
    """Changes that could not be parted, and two subjects that differ in them alone."""

    changes: Changes
    without: Subject
    failing: Subject


def installed_in(case: Case, subject: Subject) -> Installation | None:
    """The exact environment that a subject turned out to have."""
    found = (trial.result.installed for trial in case.trials if trial.subject == subject and trial.result)
    exact, asked = next(filter(None, found), None), subject.installation or Installation()
    return exact and exact.but(whole=True, project=asked.project, mixed=asked.mixed, stamp=None)


class Mixer:
    def __init__(self, case: Case, target: Target, good: Subject, bad: Subject) -> None:
        self._case, self._target, self._good, self._bad = case, target, good, bad
        self._before, after = installed_in(case, good), installed_in(case, bad)
        self.changes = _changes(self._before, after, case) if self._before and after else []

    def subject(self, taken: Iterable[Change]) -> Subject:
        """The good environment, with these changes."""
        chosen = [change for change in self.changes if change in set(taken)]
        if not chosen or len(chosen) == len(self.changes):
            return self._bad if chosen else self._good
        assert self._before and self._good.prebuilt
        mix, versions = self._before, dict(self._before.packages)
        for change in chosen:
            if change.kind == "package":
                versions[change.name] = change.bad
            else:
                mix = mix.but(python=change.bad) if change.kind == "python" else mix.but(project=change.bad)
        jax = {change.name for change in self.changes} & {"jax", "jaxlib"}
        is_mixed = 0 < len(jax & {change.name for change in chosen}) < len(jax)
        mix = mix.but(packages=tuple(sorted(each for each in versions.items() if each[1])), mixed=is_mixed)
        left = [change for change in self.changes if change not in chosen]
        is_own = len(chosen) == 1 and chosen[0].name == self._good.prebuilt.package
        if is_own and len(left) > 1:
            label = f"{chosen[0].name} {chosen[0].bad[:12]} alone"
        elif len(chosen) == 1 and not is_own:
            label = f"{self._good.name} with {chosen[0].name} {chosen[0].bad[:12] or 'removed'}"
        elif len(left) == 1:
            label = f"{self._bad.name} with {left[0].name} {left[0].good[:12] or 'removed'}"
        else:
            label = f"{self._good.name} with {len(chosen)} of {len(self.changes)} changes"
        artifact = Artifact(package=self._good.prebuilt.package, version=label, kind="environment")
        return self._good.but(prebuilt=artifact, installation=mix)

    def causes(self, factors: Sequence[Changes], likeliest: str = "") -> list[Cause]:
        """The fewest of the `factors` that make the good environment fail. Empty if the ends do not differ so."""
        needed: list[Changes] = []
        rest = list(factors)
        while rest:
            if (found := self._last_needed(needed, rest, likeliest)) is None:
                return []
            group, rest = found
            needed.append(group)
            alone = self._add_in_turn([], [_flat(needed)]) if rest else None
            if alone is None or alone.step:
                rest = []
            elif not (alone.bad and alone.bad.passes):
                break  # They cannot be judged alone, so the changes before them stay on both sides.
        failing = _flat([*rest, *needed])
        return [Cause(group, self.subject(failing - group), self.subject(failing)) for group in needed]

    def _last_needed(
        self, needed: list[Changes], rest: list[Changes], likeliest: str
    ) -> tuple[Changes, list[Changes]] | None:
        """Add one factor after another: the one with which the failure comes, and those before it."""
        found = self._add_in_turn(needed, rest, self._prior(rest, likeliest))
        if found.sides is None:
            return None
        before, span = rest[: found.positions[0] - 1], rest[found.positions[0] - 1 : found.positions[-1]]
        if len(span) > 1:
            # No mix inside this span could be judged, but one in the other order may be.
            span.reverse()
            found = self._add_in_turn([*needed, *before], span)
            if found.sides:
                first, last = found.positions[0] - 1, found.positions[-1]
                before, span = before + span[:first], span[first:last]
        return _flat(span), before

    def _add_in_turn(self, given: list[Changes], added: list[Changes], prior: Sequence[float] = ()) -> Boundary:
        line = line_of([self.subject(_flat([*given, *added[:count]])) for count in range(len(added) + 1)])
        return Hunt(self._case, line, "Changing a part of the environment", target=self._target, prior=prior).run()

    def _prior(self, factors: Sequence[Changes], likeliest: str) -> list[float]:
        said = " ".join(text for failure in self._target.failures[:1] for text in (failure.error, *failure.files))
        family = family_of(self._case.request.settings, likeliest)
        weights = []
        for factor in factors:
            is_named = any(f"/{change.name.replace('-', '_')}/" in said for change in factor)
            is_asked = any(change.name in family for change in factor)
            weights.append(len(factors) * _NAMED if is_asked else _NAMED if is_named else 1)
        return [weight / sum(weights) for weight in weights]

    def factors(self, split: str = "") -> list[Changes]:
        """Each change alone, but a package with its companions. The package to `split` is parted from them, last."""
        settings = self._case.request.settings
        heads = [name for name in {*KNOWN, *settings.packages} if package_of(settings, name).companions]
        groups: dict[str, set[Change]] = {}
        for change in self.changes:
            head = next((name for name in heads if change.name in family_of(settings, name)), change.name)
            key = f"{head} companions" if head == split != change.name else head
            groups.setdefault(key if change.kind == "package" else f"the {change.kind}", set()).add(change)
        last = {split: 1, f"{split} companions": 2}
        return [frozenset(groups[key]) for key in sorted(groups, key=lambda key: last.get(key, 0))]


def _flat(factors: Iterable[Changes]) -> Changes:
    return frozenset(change for factor in factors for change in factor)


def _changes(good: Installation, bad: Installation, case: Case) -> list[Change]:
    """New packages come first and dropped ones last, since the others may need them."""
    before, after = dict(good.packages), dict(bad.packages)
    changes = [Change("package", name, before.get(name, ""), after.get(name, "")) for name in sorted({*before, *after})]
    changes.sort(key=lambda change: (not change.bad, bool(change.good)))
    changes.append(Change("python", "python", good.python, bad.python))
    if project := case.request.package and case.request.package.project:
        commits = (end.project or project.source.commit for end in (good, bad))
        changes.append(Change("project", project.name, *commits))
    return [change for change in changes if change.good != change.bad]
