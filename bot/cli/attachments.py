"""The files that `--file` hands to the test."""

import os
import re
import shlex
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from workers.config.errors import UserError
from workers.trial import Attachment

# They travel inside the record and inside every trial's order.
MOST_BYTES, MOST_FILES = 8 << 20, 500
_INLINE_METADATA = re.compile(r"(?m)^# /// script$\n((?:^#(?: .*)?$\n)+?)^# ///$")
_LEFT_OUT = (".git", "__pycache__")


def attachments(paths: Sequence[Path], test: str | None = None) -> tuple[Attachment, ...]:
    """Each file or folder under its own name, and the files of this folder that `test` names, under that path."""
    found: dict[str, Path] = {}
    for name, path in _named(paths, test):
        if found.setdefault(name, path).resolve() != path.resolve():
            raise UserError(f"{found[name]} and {path} would both be {name} to the test; rename one.")
        size = sum(each.stat().st_size for each in found.values())
        if size > MOST_BYTES or len(found) > MOST_FILES:
            raise UserError(
                f"The test's files exceed {MOST_BYTES >> 20} MiB or {MOST_FILES} files, at {path}; "
                "have it read large data from an absolute path instead."
            )
    return tuple(
        Attachment(path=name, content=path.read_bytes(), executable=bool(path.stat().st_mode & 0o100))
        for name, path in sorted(found.items())
    )


def _named(paths: Sequence[Path], test: str | None) -> Iterator[tuple[str, Path]]:
    for given in (path.expanduser() for path in paths):
        name = Path(os.path.normpath(given.absolute())).name
        if name in ("", ".git") or not (given.is_file() or given.is_dir()):
            raise UserError(f"--file {given} is no file or folder that a test can be given; check the path.")
        yield from _inside(given, name) if given.is_dir() else [(name, given)]
    given_names = {path.name for path in paths}
    with suppress(ValueError, OSError):
        for word in map(Path, shlex.split(test or "")):
            outside = word.is_absolute() or {"..", *_LEFT_OUT} & set(word.parts)
            if not outside and word.is_file() and word.parts[0] not in given_names and "bin" not in word.parts:
                yield str(word), word


def _inside(folder: Path, name: str) -> Iterator[tuple[str, Path]]:
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(set(folders) - set(_LEFT_OUT))
        for path in (Path(parent, file) for file in sorted(files)):
            if path.is_file():
                yield f"{name}/{path.relative_to(folder)}", path


def inline_requirements(files: Sequence[Attachment], package: str) -> list[str]:
    """What the scripts' inline metadata requires, less the package under trial, whose version is not theirs to say."""
    found = []
    for file in files:
        if block := _INLINE_METADATA.search(file.content.decode(errors="replace").replace("\r", "")):
            try:
                declared = tomllib.loads(re.sub(r"(?m)^# ?", "", block[1])).get("dependencies", ())
                requirements = [Requirement(each) for each in declared]
            except (tomllib.TOMLDecodeError, InvalidRequirement) as error:
                raise UserError(f"The inline metadata of {file.path} cannot be read ({error}); correct it.") from None
            for each in requirements:
                if canonicalize_name(each.name) != package and (not each.marker or each.marker.evaluate()):
                    each.marker = None
                    found.append(str(each))
    return found
