"""Included headers."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from posixpath import basename

from bot.check.cpp_text import included, without_comments, without_directives
from bot.check.need import Need
from bot.check.timeline import Timeline
from workers.patches.paths import parents

TSL = "third_party/tsl/"
# Where a header lies in XLA's tree, by the first folder of the name that includes it.
_ROOTS = {"xla": ("",), "tsl": (TSL, ""), "mhlo": ("xla/mlir_hlo/",)}
_GENERATED = re.compile(r"(?:\.grpc)?\.pb\.h$")
_ONLY_ALIASES = re.compile(r"\s+|namespace [\w:]* ?\{|\}|using [^;{}]+;")
_FORWARDER_IS_DEPRECATED = re.compile(r"deprecat|obsolete|transitional|INLINER_FORWARD_TO", re.IGNORECASE)
_IS_DEPRECATED = re.compile(r"(?:this (?:header|file)(?: file)? is (?:now )?|#\s*warning.*)deprecated", re.IGNORECASE)
_LONGEST_FORWARDER = 8000
_MOST_INCLUDERS_READ = 40


@dataclass(frozen=True)
class Header(Need):
    """One that is not XLA's, such as Abseil's, has no paths and is always met."""

    include: str

    @classmethod
    def at(cls, path: str) -> "Header":
        """The header that is, or is generated from, a file of XLA's tree."""
        name = path.removeprefix(TSL)
        name = name.removeprefix("xla/mlir_hlo/") if name.startswith("xla/mlir_hlo/mhlo/") else name
        return cls(re.sub(r"\.proto$", ".pb.h", name))

    @property
    def name(self) -> str:
        return self.include

    @property
    def paths(self) -> tuple[str, ...]:
        source = _GENERATED.sub(".proto", self.include)
        return tuple(root + source for root in _ROOTS.get(self.include.partition("/")[0], ()))

    def text(self, timeline: Timeline, position: int) -> str:
        return timeline.text(timeline.first(self.paths, position) or "", position)

    def is_met(self, timeline: Timeline, position: int) -> bool:
        return not self.paths or timeline.first(self.paths, position) is not None

    def successor(self, timeline: Timeline, position: int) -> "Header | None":
        path = timeline.first(self.paths, position - 1) or ""
        if forwarded := self.forwarded(timeline, position - 1, aliases=True):
            return forwarded
        if moved := timeline.moved_to(path, position) or _earlier_copy(timeline, path, position):
            name = Header.at(moved).include
            return Header(name.replace(".pb.h", ".grpc.pb.h") if self.include.endswith(".grpc.pb.h") else name)
        return self._taken_instead(timeline, position)

    def forwards_to(self, timeline: Timeline, position: int) -> "Header | None":
        # One that declares aliases is still needed for them.
        return self.forwarded(timeline, position, aliases=False)

    def is_deprecated(self, timeline: Timeline, position: int) -> bool:
        text = self.text(timeline, position)
        if self.forwarded(timeline, position, aliases=True):
            return bool(_FORWARDER_IS_DEPRECATED.search(text))
        return bool(_IS_DEPRECATED.search(text, 0, _LONGEST_FORWARDER))

    def is_surely_missing(self, timeline: Timeline, position: int, lost: int | None) -> bool:
        # A rule may generate it. Then a BUILD file above it lists it as an output.
        for path in self.paths:
            for package in parents(path):
                output = re.escape(path.removeprefix(f"{package}/"))
                if re.search(rf'outs? = \[?[^\]=]*"{output}"', timeline.text(f"{package}/BUILD", position)):
                    return False
        return lost is not None or self.include.endswith(".h")

    def forwarded(self, timeline: Timeline, position: int, *, aliases: bool) -> "Header | None":
        """The header that this one includes, if it does nothing else."""
        text = self.text(timeline, position)
        if len(text) > _LONGEST_FORWARDER:
            return None
        code = without_comments(text)
        rest = without_directives(code)
        if (_ONLY_ALIASES.sub("", rest) if aliases else rest.strip()) or code.count("#define") > 1:
            return None
        names = [name for name in included(code) if "/" in name]
        namesakes = [name for name in names if basename(name) == basename(self.include)]
        return next((Header(found[0]) for found in (names, namesakes) if len(found) == 1), None)

    def _taken_instead(self, timeline: Timeline, position: int) -> "Header | None":
        """The header that every one of XLA's own files took up as it dropped this one."""
        gained, droppers = Counter[str](), 0
        sources = [path for path in timeline.changed_at(position) if path.endswith((".h", ".cc"))]
        for path in sources[:_MOST_INCLUDERS_READ]:
            before, after = (set(included(timeline.text(path, at))) for at in (position - 1, position))
            if self.include in before and after and self.include not in after:
                droppers += 1
                gained.update(after - before)
        common = [name for name, count in gained.items() if count == droppers and "/" in name]
        return Header(common[0]) if len(common) == 1 else None


def reachable(names: Iterable[str], timeline: Timeline, position: int) -> set[str]:
    """The paths of these headers and of all that they include, in XLA's tree."""
    paths, seen, waiting = set(), set(), list(names)
    while waiting:
        if (name := waiting.pop()) not in seen:
            seen.add(name)
            if path := timeline.first(Header(name).paths, position):
                paths.add(path)
                text = timeline.text(path, position)
                waiting += [f"{stem}.pb.h" for stem in _imports(text)] if path.endswith(".proto") else included(text)
    return paths


def _imports(proto: str) -> list[str]:
    return re.findall(r'\nimport (?:public )?"([^"]+)\.proto"', proto)


def _earlier_copy(timeline: Timeline, path: str, position: int) -> str | None:
    """A move in two commits: the file was copied under the same name, and only now deleted."""
    copies = [new for new in timeline.namesakes(path, 1, position) if timeline.is_alike(path, new, position, 0.5)]
    return copies[0] if len(copies) == 1 else None
