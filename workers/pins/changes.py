"""What a pin update changes besides the pin."""

import ast
import contextlib
import re

from workers.git.repository import Repository
from workers.git.snapshot import SUBMODULE, Snapshot
from workers.pins.model import Pin
from workers.pins.starlark import is_starlark, parse


def other_changes(
    repository: Repository, base: str, head: str, base_pin: Pin | None, head_pin: Pin | None
) -> list[str]:
    """The files that differ, less those in which only the pin's hash and checksum, comments or layout differ."""
    listing = repository.run("diff-tree", "-r", "-z", "--name-only", "--no-renames", "--end-of-options", base, head)
    changed = [path for path in listing.split("\0") if path]
    if not (base_pin and head_pin and (pin_files := sorted({*base_pin.files, *head_pin.files}.intersection(changed)))):
        return changed
    before, after = (Snapshot(repository, commit, pin_files) for commit in (base, head))
    literals = {base_pin.commit, head_pin.commit, *base_pin.literals, *head_pin.literals}
    same = {path for path in pin_files if _essence(before, path, literals) == _essence(after, path, literals)}
    return [path for path in changed if path not in same]


def _essence(snapshot: Snapshot, path: str, literals: set[str]) -> str | None:
    """A file's content without the pin's own values, comments or layout."""
    if path not in snapshot.entries:
        return None
    if snapshot.entries[path].mode == SUBMODULE:
        return SUBMODULE
    text = _without_comments(path, snapshot.text(path))
    for literal in sorted(literals, key=len, reverse=True):
        text = text.replace(literal, "\0")
    return text


def _without_comments(path: str, text: str) -> str:
    if is_starlark(path) and (tree := parse(text)):
        with contextlib.suppress(RecursionError, ValueError):
            return ast.dump(tree)
    lines = (re.split(r"(?:^|\s)#", line, maxsplit=1)[0].rstrip() for line in text.split("\n"))
    return "\n".join(filter(None, lines))
