"""Which files a patch may touch. Nothing that leads out of the tree gets as far as a tool."""

import re
from collections.abc import Iterator, Mapping

from workers.git.snapshot import FOLDER, REGULAR, Entry
from workers.patches.model import Files, Refusal
from workers.patches.unified import Diff, FileDiff

_LONGEST_NAME = 255
_LONGEST_PATH = 1024
# File systems that ignore case or trailing dots, or keep short names, have more spellings of .git.
_GIT_FOLDER = re.compile(r"(?:\.git|git~1)[. ]*", re.IGNORECASE)
_FILE_MODE = re.compile(r"100[0-7]{3}")


def stripped(name: str | None, count: int | None) -> str | None:
    """The path that a tool derives from a name, or None if too little of it is left."""
    parts = re.split(r"/+", name or "")
    kept = parts[-1:] if count is None else parts[count:]
    return "/".join(part for part in kept if part not in ("", ".")) or None


def paths_of(diff: Diff, count: int | None) -> frozenset[str]:
    """Every path that the diff names, with `count` leading folders dropped."""
    return frozenset(path for section in diff.sections for path in _section_paths(section, count) if path)


def _section_paths(section: FileDiff, count: int | None) -> Iterator[str | None]:
    yield from (stripped(name, count) for name in (section.old, section.new))
    yield from (stripped(name, count and count - 1) for name in section.moved)
    if not section.moved or count == 0:
        yield from (stripped(name, count) for name in section.git_names)


def check_diff(diff: Diff) -> None:
    """Refuse another format than a unified diff, links, and names that leave the tree."""
    if diff.has_other_format:
        raise Refusal("it holds an ed script or another format than a unified diff; make it again with `diff -u`")
    if not all(map(_FILE_MODE.fullmatch, diff.modes)):
        raise Refusal("it touches a symbolic link or a submodule, which patches may not")
    for section in diff.sections:
        for name in filter(None, (section.old, section.new, *section.git_names, *section.moved)):
            _check_name(name)


def _check_name(name: str) -> None:
    parts = re.split(r"[/\\]", name)
    if name.startswith("/") or ".." in parts or any(map(_GIT_FOLDER.fullmatch, parts)):
        raise Refusal(f"the path {name[:200]!r} is outside the source tree")
    if not name.isprintable() or len(name) > _LONGEST_PATH or max(len(part.encode()) for part in parts) > _LONGEST_NAME:
        raise Refusal(f"{name[:200]!r} is not a usable file name")


def check_entries(paths: frozenset[str], entries: Mapping[str, Entry]) -> None:
    """Refuse paths that are, or lie under, a link or a submodule of the commit."""
    for path in sorted(paths):
        if path in entries and entries[path].mode not in REGULAR:
            raise Refusal(f"{path} is a symbolic link, a submodule or a folder, which patches may not touch")
        for parent in parents(path):
            if parent in entries and entries[parent].mode != FOLDER:
                raise Refusal(f"{path} lies under {parent}, which is a symbolic link, a submodule or a file")


def check_layout(files: Files) -> None:
    """Refuse a result in which one path is both a file and a folder."""
    for path in filter(files.get, files):
        if parent := next(filter(files.get, parents(path)), None):
            raise Refusal(f"{parent} would be both a file and a folder")


def parents(path: str) -> Iterator[str]:
    """The folders above a path, innermost first."""
    while path := path.rpartition("/")[0]:
        yield path
