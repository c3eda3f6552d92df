"""The files outside the checkouts that a request's commands run, so that an edit of one is noticed."""

import hashlib
import os
import re
import shlex
import shutil
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from bot.record.request import Request

# Commands also name files that they write, such as logs. Those change in every trial, and must not count.
_SOURCE = re.compile(r".*\.(?:sh|bash|py|pl|rb|mk|bzl|c|cc|cpp|cu|h|hlo|mlir|patch|diff)|.*(?:Makefile|bazelrc)")
_INTERPRETER = re.compile(r"\.|source|(?:ba|da|z)?sh|python[\d.]*|perl|ruby")
_LARGEST_BYTES = 1 << 20


def script_digests(request: Request) -> dict[str, str]:
    """By path. A relative path is in the checkout, which a commit fixes, unless the command names a folder too."""
    settings = request.settings
    test = settings.tests.get(request.test or "")
    inner = (command for recipe in settings.dependencies.values() for command in (recipe.build, recipe.test))
    commands = (settings.configure, settings.build, test.command if test else settings.test, *inner)
    values = [*settings.variables.values(), *(fixup.patch for fixup in settings.fixups)]
    words = [word for command in filter(None, commands) for word in _words(command)] + values
    digests = {}
    for before, path in _files(words):
        with suppress(OSError):
            if ">" in before or path.stat().st_size > _LARGEST_BYTES:
                continue
            content = path.read_bytes()
            is_run = (
                content.startswith(b"#!")
                or os.access(path, os.X_OK)
                or _INTERPRETER.fullmatch(Path(before).name or before)
            )
            if (is_run or _SOURCE.fullmatch(path.name)) and b"\0" not in content:
                digests[str(path)] = hashlib.sha256(content).hexdigest()
    return digests


def _words(command: str) -> Iterator[str]:
    """A quoted word comes whole, as it may be a path, and then in parts, as it may be a command for `sh -c`."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    with suppress(ValueError):
        for word in lexer:
            yield word
            yield from word.split() if " " in word else ()


def _files(words: list[str]) -> Iterator[tuple[str, Path]]:
    """Each file that a word names, with the word before it."""
    names = [os.path.expanduser(os.path.expandvars(re.sub(r"^[\w-]+=", "", word))) for word in words]  # noqa: PTH111
    folders = [name for name in names if name.startswith("/") and os.path.isdir(name)]  # noqa: PTH112
    for before, name in pairwise(["", *names]):
        places = [Path(folder, name) for folder in folders] + [Path(shutil.which(name) or name)]
        # Unlike Path's, these functions take a word that is too long to be a path.
        yield from ((before, path) for path in places if path.is_absolute() and os.path.isfile(path))  # noqa: PTH113
