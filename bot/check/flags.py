"""XLA's options. A flag that it does not know ends the process, and such a compile option fails the compilation."""

import re
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache

from bot.check.need import Need
from bot.check.timeline import Timeline

_DEFINITIONS = "xla/debug_options_flags.cc"
_OPTIONS = "xla/xla.proto"
_FLAG = re.compile(r'"(xla_\w+)"')
_LIKENESS = 0.75


@dataclass(frozen=True)
class RuntimeFlag(Need):
    flag: str

    @property
    def name(self) -> str:
        return f"--{self.flag}"

    @property
    def paths(self) -> tuple[str, ...]:
        return (_DEFINITIONS,)

    def is_met(self, timeline: Timeline, position: int) -> bool:
        return f'"{self.flag}"' in timeline.text(_DEFINITIONS, position)

    def is_surely_missing(self, timeline: Timeline, position: int, lost: int | None) -> bool:
        # One that was never there may belong to a plugin, such as the TPU's.
        return lost is not None and timeline.blob(_DEFINITIONS, position) is not None

    def successor(self, timeline: Timeline, position: int) -> "RuntimeFlag | None":
        before, after = (set(_FLAG.findall(timeline.text(_DEFINITIONS, at))) for at in (position - 1, position))
        alike = get_close_matches(self.flag, sorted(after - before), 1, _LIKENESS)
        return RuntimeFlag(alike[0]) if alike else None

    def is_deprecated(self, timeline: Timeline, position: int) -> bool:
        entry = timeline.text(_DEFINITIONS, position).partition(f'"{self.flag}"')[2].partition(");")[0]
        return bool(re.search(r'"\[?deprecated|is deprecated|noop_flag_setter', entry, re.IGNORECASE))

    def fate(self, timeline: Timeline, position: int, lost: int | None, replacement: Need | None) -> str:
        if replacement:
            return f"was replaced by `{replacement.name}`"
        return "was removed" if lost else "is not a flag of XLA at this pin"


@dataclass(frozen=True)
class Option(RuntimeFlag):
    """A field of `DebugOptions`, which a program in any language can set by its name."""

    @property
    def name(self) -> str:
        return self.flag

    @property
    def paths(self) -> tuple[str, ...]:
        return (_OPTIONS, _DEFINITIONS)

    def is_met(self, timeline: Timeline, position: int) -> bool:
        return self.flag in _fields(timeline.text(_OPTIONS, position))

    def is_surely_missing(self, timeline: Timeline, position: int, lost: int | None) -> bool:
        return lost is not None and timeline.blob(_OPTIONS, position) is not None

    def successor(self, timeline: Timeline, position: int) -> "Option | None":
        flag = super().successor(timeline, position)
        return Option(flag.flag) if flag else None


@lru_cache(1024)
def _fields(proto: str) -> frozenset[str]:
    return frozenset(re.findall(r"\b(xla_\w+)\s*=\s*\d", re.sub(r"//.*", "", proto)))
