"""Bazel labels: targets, and what is loaded from .bzl files."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass

from bot.check.build_files import BUILD_FILES, Rule, declared, owners, rule_named
from bot.check.headers import TSL, Header
from bot.check.need import Need
from bot.check.timeline import Timeline
from workers.patches.paths import parents

LABEL = re.compile(r"(?:@@?(?P<repository>[\w.-]+))?//(?P<package>[\w./+-]*)(?::(?P<target>[\w./+-]+))?")
_ROOTS = {"xla": "", "local_xla": "", "tsl": TSL, "local_tsl": TSL}
# XLA's macros for protos add these to the name that they are given.
_MADE_BY_MACRO = re.compile(r"(.+?)(_(?:cc|py)(?:_\w+)?)")


@dataclass(frozen=True)
class Target(Need):
    package: str
    """Its folder in XLA's tree. For a target of another repository, its label up to the colon."""
    target: str

    @classmethod
    def parse(cls, label: str, within: str = "") -> "Target | None":
        """The target of a label that is written in XLA's package `within`, or that names its repository."""
        if label.startswith(":"):
            return cls(within, label[1:])
        if not (found := LABEL.fullmatch(label)):
            return None
        repository = found["repository"] or ("tsl" if f"{within}/".startswith(TSL) else "xla")
        package = found["package"]
        folder = (_ROOTS[repository] + package).rstrip("/") if repository in _ROOTS else f"@{repository}//{package}"
        return cls(folder, found["target"] or posixpath.basename(package))

    @classmethod
    def of_file(cls, path: str, timeline: Timeline, position: int) -> "Target":
        """The label of a file, in the nearest package above it."""
        package = next((folder for folder in parents(path) if timeline.first(cls(folder, "").builds, position)), "")
        return cls(package, posixpath.relpath(path, package or "."))

    @property
    def is_foreign(self) -> bool:
        return self.package.startswith("@")

    @property
    def name(self) -> str:
        folder = f"{self.package}/"
        place = f"@tsl//{folder.removeprefix(TSL)[:-1]}" if folder.startswith(TSL) else f"@xla//{self.package}"
        place = self.package if self.is_foreign else place
        return place if place.endswith(f"/{self.target}") else f"{place}:{self.target}"

    @property
    def file(self) -> str:
        return posixpath.join(self.package, self.target)

    @property
    def builds(self) -> tuple[str, ...]:
        return tuple(posixpath.join(self.package, name) for name in BUILD_FILES)

    @property
    def paths(self) -> tuple[str, ...]:
        return (*self.builds, self.file)

    def is_met(self, timeline: Timeline, position: int) -> bool:
        if self.is_foreign or timeline.blob(self.file, position):
            return True
        build = self._build(timeline, position)
        return self.target in declared(build) or self._macro_call(build) is not None

    def is_surely_missing(self, timeline: Timeline, position: int, lost: int | None) -> bool:
        if not timeline.first(self.builds, position):
            return True
        # A macro or a loop may declare it. Then it was never seen, or its name is still spelt out somewhere.
        if lost is None:
            return False
        macros = [timeline.text(path, lost) for path in timeline.changed_at(lost) if path.endswith(".bzl")]
        spelt = re.compile(rf'^[^#\n]*":?{re.escape(self.target)}"', re.MULTILINE)
        return not any(map(spelt.search, (self._build(timeline, position), *macros)))

    def successor(self, timeline: Timeline, position: int) -> "Target | None":
        if timeline.blob(self.file, position - 1):
            moved = timeline.moved_to(self.file, position)
            return Target.of_file(moved, timeline, position) if moved else None
        build = self._build(timeline, position - 1)
        if call := self._macro_call(build):
            base = Target(self.package, call).successor(timeline, position)
            return base and Target(base.package, base.target + self.target.removeprefix(call))
        rule = rule_named(build, self.target)
        return (
            self._forwarded(rule, timeline, position - 1, aliases=True)
            or self._new_owner(rule, timeline, position)
            or self._namesake(timeline, position)
            or self._renamed(timeline, position)
        )

    def forwards_to(self, timeline: Timeline, position: int) -> "Target | None":
        rule = rule_named(self._build(timeline, position), self.target)
        onward = self._forwarded(rule, timeline, position, aliases=False)
        # An alias within its package is often the public name of a private target.
        return onward if onward and (rule.deprecation or onward.package != self.package) else None

    def is_deprecated(self, timeline: Timeline, position: int) -> bool:
        return rule_named(self._build(timeline, position), self.target).deprecation is not None

    def _build(self, timeline: Timeline, position: int) -> str:
        return timeline.text(timeline.first(self.builds, position) or "", position)

    def _macro_call(self, build: str) -> str | None:
        """The declared name from which a macro makes this one."""
        made = _MADE_BY_MACRO.fullmatch(self.target)
        names = declared(build)
        return made[1] if made and "proto" in made[1] and made[1] in names and self.target not in names else None

    def _forwarded(self, rule: Rule, timeline: Timeline, position: int, *, aliases: bool) -> "Target | None":
        """What an alias stands for, or a library that has nothing of its own but forwarding headers."""
        if rule.actual:
            return Target.parse(rule.actual, self.package)
        deps = [dep for label in rule.deps if (dep := Target.parse(label, self.package))]
        if rule.deprecation and (named := [dep for dep in deps if f"{dep.package}:{dep.target}" in rule.deprecation]):
            return named[0]
        headers = [Header.at(posixpath.join(self.package, file)) for file in rule.files]
        onward = [header.forwarded(timeline, position, aliases=aliases) for header in headers]
        if not all(onward):
            return None
        stems = {posixpath.basename(header.include).removesuffix(".h") for header in onward if header}
        fitting = [dep for dep in deps if dep.target in stems] or [dep for dep in deps if dep.target == self.target]
        return next((found[0] for found in (deps, fitting) if len(found) == 1), None)

    def _new_owner(self, rule: Rule, timeline: Timeline, position: int) -> "Target | None":
        """The target that now lists its first file, wherever that went."""
        path = posixpath.join(self.package, rule.files[0]) if rule.files else None
        if path and not timeline.blob(path, position):
            header = Header.at(path).successor(timeline, position) if timeline.blob(path, position - 1) else None
            path = timeline.first(header.paths, position) if header else None
        if not path:
            return None
        place = Target.of_file(path, timeline, position)
        names = owners(place._build(timeline, position), place.target)
        names = [self.target] if self.target in names else names
        return Target(place.package, names[0]) if len(names) == 1 else None

    def _namesake(self, timeline: Timeline, position: int) -> "Target | None":
        """The one target of the same name that the commit added elsewhere."""
        builds = (path for path in timeline.changed_at(position) if posixpath.basename(path) in BUILD_FILES)
        found = {Target(posixpath.dirname(path), self.target) for path in builds}
        new = [it for it in found if it.is_met(timeline, position) and not it.is_met(timeline, position - 1)]
        return new[0] if len(new) == 1 else None

    def _renamed(self, timeline: Timeline, position: int) -> "Target | None":
        """The target whose name is all that the commit changed in a rule."""
        before, after = (self._build(timeline, at) for at in (position - 1, position))
        lost, gained = declared(before).keys() - declared(after), declared(after).keys() - declared(before)
        rule = rule_named(before, self.target)
        same = [name for name in gained if rule_named(after, name) == rule]
        return Target(self.package, same[0]) if len(same) == 1 and (rule != Rule() or len(lost) == 1) else None


@dataclass(frozen=True)
class Loaded(Need):
    """One name that a `load` takes from a .bzl file."""

    source: Target
    symbol: str

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def paths(self) -> tuple[str, ...]:
        return (self.source.file,)

    def is_met(self, timeline: Timeline, position: int) -> bool:
        definition = rf"^(?:def {re.escape(self.symbol)}\b|(?:\w+, *)*{re.escape(self.symbol)}(?:, *\w+)* *=)"
        return bool(re.search(definition, timeline.text(self.source.file, position), re.MULTILINE))

    def successor(self, timeline: Timeline, position: int) -> "Loaded | None":
        file = self.source.file
        moved = None if timeline.blob(file, position) else timeline.moved_to(file, position)
        nearby = [path for path in timeline.changed_at(position) if path.endswith(".bzl")]
        for paths in ([moved] if moved else [], self._loads(timeline, position - 1), nearby):
            homes = [Loaded(Target.of_file(path, timeline, position), self.symbol) for path in paths]
            if len(homes := [home for home in homes if home.is_met(timeline, position)]) == 1:
                return homes[0]
        return None

    def fate(self, timeline: Timeline, position: int, lost: int | None, replacement: Need | None) -> str:
        if not timeline.blob(self.source.file, position):
            return super().fate(timeline, position, lost, replacement)
        where = f", which moved to `{replacement.name}`" if replacement else ""
        return f"{'no longer defines' if lost else 'does not define'} `{self.symbol}`{where}"

    def _loads(self, timeline: Timeline, position: int) -> Iterator[str]:
        """The files from which its own file loads the name, to pass it on."""
        for label, names in re.findall(r'^load\(\s*"([^"]+)"([^)]*)', timeline.text(self.source.file, position), re.M):
            if f'"{self.symbol}"' in names and (source := Target.parse(label, self.source.package)):
                yield source.file
