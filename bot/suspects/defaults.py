"""Which commits of a range change the default of a flag or a setting."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from bot.suspects.places import Paths, Span, is_test
from workers.git.errors import skipping_unreadable

DECLARES_SETTINGS = re.compile(r"(?:^|/)(?:\w*_flags\.cc|config\.py)$")
# XLA calls a setter of its options, and jax passes `default=` after the setting's name.
_CPP_DEFAULT = re.compile(r"\n +\w+\.(?:set|add)_(\w+)\(([^;]{0,300})\);")
_PYTHON_DEFAULT = re.compile(
    r"""name=['"](\w+)['"],(?:\s*\w+=[^\n]{0,200},(?=\n)){0,2}?\s*default=([^\n]{1,200}?),\s"""
)
_OFF = ("", "false", "False", "None", "0", '""', "''")


@dataclass(frozen=True)
class Flip:
    """One commit's change of one default. A value is as the source spells it, and empty where there is none."""

    sha: str
    path: str
    name: str
    old: str
    new: str
    stands: bool
    """It is the last change, and leaves another value than the range began with."""

    def __str__(self) -> str:
        if not self.new:
            return f"removes the default of {self.name}, {self.old[:60]}, from {self.path}"
        old = f" from {self.old[:60]}" if self.old else ""
        return f"sets the default of {self.name}{old} to {self.new[:60]} in {self.path}"


def _defaults(path: str, content: bytes) -> dict[str, str]:
    values: dict[str, list[str]] = defaultdict(list)
    pattern = _PYTHON_DEFAULT if path.endswith(".py") else _CPP_DEFAULT
    for name, value in pattern.findall(content.decode(errors="replace")):
        values[name].append("".join(value.split()).removeprefix("DebugOptions::"))
    return {name: "+".join(parts) for name, parts in values.items()}


def _flips_in(span: Span, path: str, commits: list[str]) -> Iterator[Flip]:
    texts = span.repository.read_each([f"{commit}:{path}" for commit in (span.older, *commits)])
    states = [(sha, _defaults(path, text)) for sha, text in zip(["", *commits], texts, strict=True) if text is not None]
    steps = [(sha, old, new) for (_, old), (sha, new) in pairwise(states) if old != new]
    settled: set[str] = set()
    for sha, old, new in reversed(steps):
        for name in sorted({name for name, _ in old.items() ^ new.items()}):
            before, after, first = old.get(name, ""), new.get(name, ""), states[0][1].get(name, "")
            if _differ(before, after):
                yield Flip(sha, path, name, before, after, name not in settled and _differ(first, after))
                settled.add(name)


def _differ(first: str, second: str) -> bool:
    """A flag that comes or goes while it is off changes nothing."""
    return first != second and not (first in _OFF and second in _OFF)


def read_flips(span: Span, paths: Paths) -> list[Flip]:
    """Every change of a default in the range, newest first within each file."""
    flips: list[Flip] = []
    for path, changes in paths.changes.items():
        if DECLARES_SETTINGS.search(path) and not is_test(path):
            with skipping_unreadable():  # a partial clone lacks its content
                flips += _flips_in(span, path, [change.sha for change in changes])
    return flips
