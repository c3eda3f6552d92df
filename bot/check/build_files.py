"""Read the targets of XLA's BUILD files. These are large, so only the rule that is asked for is parsed."""

import ast
import re
from dataclasses import dataclass
from functools import lru_cache

from workers.pins.starlark import parse

BUILD_FILES = ("BUILD.bazel", "BUILD")
_NAME = re.compile(r"""name\s*=\s*["']([^"'\n]+)["']""")
_STATEMENT = re.compile(r"\n(?=[A-Za-z_\[#])")
_DEPRECATED_ABOVE = re.compile(r"(?:^|\n)#\s*deprecated\b.*(?:\n#.*)*\n$", re.IGNORECASE)


@dataclass(frozen=True)
class Rule:
    files: tuple[str, ...] = ()
    """Its headers, then its sources."""
    deps: tuple[str, ...] = ()
    actual: str | None = None
    deprecation: str | None = None
    """Its `deprecation`, or the comment above it that says so."""


@lru_cache(1024)
def declared(build: str) -> dict[str, int]:
    """The names that a BUILD file gives its targets in so many words, each with its offset."""
    names = {}
    for found in _NAME.finditer(build):
        before = build[build.rfind("\n", 0, found.start()) + 1 : found.start()]
        if "#" not in before and not before.endswith("_"):
            names[found[1]] = found.start()
    return names


def rule_named(build: str, name: str) -> Rule:
    """The rule of a name. It is empty if there is none, or it cannot be read."""
    if (offset := declared(build).get(name)) is None:
        return Rule()
    start = build.rfind("\n", 0, offset) + 1
    while start and not _STATEMENT.match(build, start - 1):
        start = build.rfind("\n", 0, start - 1) + 1
    end = _STATEMENT.search(build, offset)
    tree = parse(build[start : end.start() if end else None])
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)) if tree else ():
        values = {word.arg: word.value for word in call.keywords}
        if _strings(values.get("name")) == (name,):
            actual, comment = values.get("actual"), _DEPRECATED_ABOVE.search(build[max(0, start - 400) : start])
            return Rule(
                files=tuple(file for key in ("hdrs", "textual_hdrs", "srcs") for file in _strings(values.get(key))),
                deps=_strings(values.get("deps")),
                actual=_strings(actual)[0] if isinstance(actual, ast.Constant) and _strings(actual) else None,
                deprecation=" ".join(_strings(values.get("deprecation"))) or (comment[0] if comment else None),
            )
    return Rule()


def owners(build: str, file: str) -> list[str]:
    """The targets that list a file among their headers or sources."""
    starts = declared(build)
    places = [found.start() for found in re.finditer(re.escape(f'"{file}"'), build)]
    names = (max((n for n in starts if starts[n] < at), key=starts.__getitem__, default="") for at in places)
    return [name for name in dict.fromkeys(names) if file in rule_named(build, name).files]


def _strings(node: ast.expr | None) -> tuple[str, ...]:
    parts = ast.walk(node) if node else ()
    return tuple(part.value for part in parts if isinstance(part, ast.Constant) and isinstance(part.value, str))
