"""Pack what a trial left in `$XLA_BISECT_KEEP` into one zip archive. An untrusted build wrote that folder."""

import io
import os
import re
import stat
import zipfile
from contextlib import suppress
from itertools import islice
from pathlib import Path, PurePosixPath

from workers.config.variables import mask_secrets, redact, without_secrets
from workers.run.packed_secrets import SecretSearch
from workers.trial import KeptFiles, Recipe

MOST_FILES, MOST_DEPTH = 10_000, 16
_MOST_ENTRIES = 100_000
# How many times the cap may be unpacked in all, in the search for secrets. Text shrinks about tenfold.
_UNPACKED_CAPS = 16
_UNSAFE_IN_NAMES = re.compile("[\\\\\x00-\x1f\x7f-\x9f\ud800-\udfff]")

_TOO_BIG = "they do not fit in `limits.kept_mb`; raise it, or keep less"
_TOO_MANY = f"at most {MOST_FILES:,} files are kept; keep fewer, or pack them with tar"
_TOO_DEEP = f"they lie more than {MOST_DEPTH} folders deep; move them up"
_NOT_A_FILE = "links, pipes and devices are not kept; copy the file itself"
_UNREADABLE = "the worker cannot read them; make them readable"
_SECRET = "they are compressed, and may hold a secret; keep them uncompressed, and it is masked"
_SAME_NAME = "their names are another's once secrets and control characters are masked; rename them"


class Packing:
    """Files are taken in the order of their names, so that two trials which write the same files keep the same."""

    def __init__(self, folder: Path, recipe: Recipe) -> None:
        self._room, self._entries_left = recipe.kept_bytes, _MOST_ENTRIES
        self._search = SecretSearch(_UNPACKED_CAPS * recipe.kept_bytes, given_secrets=_had_secrets(recipe))
        self._files: set[PurePosixPath] = set()
        self._folders: set[PurePosixPath] = set()
        self._left_out: dict[str, list[str]] = {}
        """The names, by the reason."""
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as self._zip, suppress(OSError):
            self._add_folder(folder, None, ())
        self.archive = packed.getvalue() if self._files else b""
        self.counts = KeptFiles(files=len(self._files), left_out=sum(map(len, self._left_out.values())))

    @property
    def notes(self) -> str:
        """For the trial's log: how much was kept, and why the rest was not."""
        notes = ""
        if self._files:
            notes += f"[files kept: {self.counts.files:,}, packed into {len(self.archive):,} bytes]\n"
        for reason, names in self._left_out.items():
            notes += f"[files left out: {len(names):,}, such as {names[0]}: {reason}]\n"
        return notes

    def _add_folder(self, name: Path | str, parent: int | None, way: tuple[str, ...]) -> None:
        # Everything is opened through its folder's descriptor, so no link on the way to it is followed.
        folder = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
        try:
            with os.scandir(folder) as entries:
                names = sorted(entry.name for entry in islice(entries, self._entries_left))
            self._entries_left -= len(names)
            for inner in names:
                try:
                    reason = self._add(folder, (*way, inner))
                except OSError:
                    reason = _UNREADABLE
                if reason:
                    self._left_out.setdefault(reason, []).append(_public_name((*way, inner))[:200])
        finally:
            os.close(folder)

    def _add(self, folder: int, way: tuple[str, ...]) -> str | None:
        """Add one entry of a folder. Returns why it was left out, if it was."""
        found = os.lstat(way[-1], dir_fd=folder)
        if stat.S_ISDIR(found.st_mode):
            if len(way) > MOST_DEPTH or not self._entries_left:
                return _TOO_DEEP if self._entries_left else _TOO_MANY
            self._add_folder(way[-1], folder, way)
            return None
        if not stat.S_ISREG(found.st_mode):
            return _NOT_A_FILE
        if len(self._files) >= MOST_FILES:
            return _TOO_MANY
        path = PurePosixPath(_public_name(way))
        if path in self._files or path in self._folders or not self._files.isdisjoint(path.parents):
            return _SAME_NAME
        # Names count too, or empty files could make an archive of many times the cap.
        if (size := found.st_size + len(bytes(path))) > self._room:
            return _TOO_BIG
        with os.fdopen(os.open(way[-1], os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder), "rb") as file:
            content = file.read(found.st_size)
        if self._search.may_hide_one(content):
            return _SECRET
        self._zip.writestr(str(path), mask_secrets(content))
        self._room -= size
        self._files.add(path)
        self._folders.update(path.parents)
        return None


def _had_secrets(recipe: Recipe) -> bool:
    """Whether the trial was given any: by name, or in a variable such as the address of an index with its password."""
    inherited = {} if recipe.executor == "docker" else without_secrets()
    values = "\n".join([*recipe.variables.values(), *inherited.values()])
    return bool(recipe.secrets) or redact(values) != values


def _public_name(way: tuple[str, ...]) -> str:
    """A path without secrets, control characters, or bytes that are not UTF-8."""
    return _UNSAFE_IN_NAMES.sub("_", mask_secrets(os.fsencode("/".join(way))).decode(errors="surrogateescape"))
