"""The patches that go with a pin outside Bazel: those that its Makefile applies, or those kept beside it."""

import fnmatch
import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from workers.git.snapshot import Snapshot
from workers.pins.model import Pin
from workers.pins.variables import is_workflow

_PATCH_SUFFIXES = (".patch", ".diff")
_MOST_SCRIPTS = 8
_MOST_COMMANDS = 100
_LONGEST_WORD = 300


class _Command(NamedTuple):
    tool: str
    flags: tuple[str, ...]
    patches: list[str]
    conditional: bool


def with_script_patches(snapshot: Snapshot, pin: Pin) -> Pin:
    """The pin, with the patches that its file or scripts always apply, or else those that lie beside it."""
    commands = [command for script in _scripts(snapshot, pin.file) for command in _commands(snapshot, script)]
    certain = [command for command in commands if not command.conditional]
    first = certain[0] if certain else _Command("git", ("-p1",), [], False)
    alike = [command for command in certain if (command.tool, command.flags) == (first.tool, first.flags)]
    patches = [path for command in alike for path in command.patches] if commands else _beside(snapshot, pin.file)
    notes = [
        f"{path} is applied under a condition or with other flags, so it is left out."
        for command in commands
        if command not in alike
        for path in command.patches
    ]
    return pin.but(patches=tuple(patches), patch_tool=first.tool, patch_args=first.flags, notes=tuple(notes))


def _beside(snapshot: Snapshot, pin_file: str) -> list[str]:
    folder = "openxla" if is_workflow(pin_file) else posixpath.dirname(pin_file)
    if "xla" not in posixpath.basename(folder).lower():
        return []
    patches = sorted(path for path in snapshot.entries if path.endswith(_PATCH_SUFFIXES))
    homes = (f"{folder}/patches/upstream", f"{folder}/patches")
    return next(filter(None, ([path for path in patches if posixpath.dirname(path) == home] for home in homes)), [])


def _scripts(snapshot: Snapshot, pin_file: str) -> list[str]:
    words = (word for line in _statements(snapshot.text(pin_file)) for word in line)
    named = list(dict.fromkeys(word for word in words if word.endswith(".sh") and "patch" in word))[:_MOST_SCRIPTS]
    return [pin_file, *(path for word in named for path in _files_named(snapshot, word, pin_file)[:1])]


def _commands(snapshot: Snapshot, script: str) -> Iterator[_Command]:
    depth, found = 0, 0
    for words in _statements(snapshot.text(script)):
        depth += words[0] in ("if", "case", "ifeq", "ifneq", "ifdef", "ifndef")
        depth -= words[0] in ("fi", "esac", "endif")
        named = [word for word in words if word.endswith(_PATCH_SUFFIXES)]
        is_git = words[0] == "git" and "apply" in words
        if named and (is_git or words[0] == "patch") and (found := found + len(named)) <= _MOST_COMMANDS:
            flags = _flags(words[words.index("apply") + 1 :] if is_git else words[1:])
            patches = [path for word in named for path in _files_named(snapshot, word, script) or [word]]
            yield _Command(words[0], flags or (("-p1",) if is_git else ()), patches, depth > 0)


def _flags(words: list[str]) -> tuple[str, ...]:
    """A command's flags, without those that only say where the patch and the checkout are."""
    return tuple(word for word in words if (word.startswith("-") and word not in ("-i", "-d")) or word.isdigit())


def _statements(text: str) -> Iterator[list[str]]:
    for line in text.replace("\\\n", " ").split("\n"):
        for statement in re.split(r"&&|;", line.partition("#")[0]):
            words = re.sub(r"""["'@<]""", "", statement).split()
            if words := [word for word in words if word not in ("then", "else", "do") and len(word) <= _LONGEST_WORD]:
                yield words


def _files_named(snapshot: Snapshot, word: str, script: str) -> list[str]:
    """The files that a word of a script may mean. Scripts change folders, so only the end of the path is compared."""
    tail = posixpath.normpath(word.rpartition("$")[2].partition("/")[2] if "$" in word else word).replace("../", "")
    beside = posixpath.join(posixpath.dirname(script), tail)
    for pattern in (beside, tail, f"*/{tail}"):
        found = fnmatch.filter(snapshot.entries, pattern)
        if found := [path for path in found if pattern.startswith("*/") or path.count("/") == pattern.count("/")]:
            return sorted(found)
    return []
