"""Which entries of a state folder this program made. Every clean-up gets its candidates here.

`--state` may name a folder where the user has a `results`, a `logs` or a `caches` of their own, and earlier releases
left no mark on a folder. So each entry is known by itself: by a name that holds a digest, and where other programs
name files by digests too, by a second sign.
"""

import re
from contextlib import suppress
from pathlib import Path

HALF_DELETED = ".discarded"
"""What a folder's name ends in while it is being deleted."""
LOCKS_FOLDER = "cache-locks"

_KEYED_FOLDER = rf"[0-9a-f]{{16}}({re.escape(HALF_DELETED)})?"
_DIGEST = "[0-9a-f]{32}"
_TRIAL = r"[0-9a-f]{12}-\d+"


def slots(state: Path) -> list[Path]:
    return [folder for folder in _named(state / "slots", r"\d+") if (folder / "lock").exists()]


def workspaces(state: Path) -> list[Path]:
    return [folder for slot in slots(state) for folder in _named(slot / "workspaces", _KEYED_FOLDER)]


def caches(state: Path) -> list[Path]:
    return [folder for folder in _named(state / "caches", _KEYED_FOLDER) if _was_locked(state, folder)]


def images(state: Path) -> list[Path]:
    return [file for file in _named(state / "images", rf"{_DIGEST}\.(sif|sqsh)") if _was_locked(state, file)]


def kept_archives(state: Path) -> list[Path]:
    return _named(state / "kept", rf"{_TRIAL}\.zip")


def logs(state: Path) -> list[Path]:
    return _named(state / "logs", rf"{_TRIAL}\.log\.gz")


def results(state: Path) -> list[Path]:
    return [file for file in _named(state / "results", rf"{_DIGEST}\.json") if _holds_own_key(file)]


def locks_of_unfinished(state: Path) -> list[Path]:
    return _named(state / "unfinished", rf"{_DIGEST}\.lock")


def never_deleted(state: Path) -> list[Path]:
    """The folders that count towards the cap on a state folder, though the cap takes nothing from them."""
    mirrors = _named(state / "mirrors", r"[0-9a-f]{16}\.git")
    return [folder for folder in (state / "bisections", state / "redis", *mirrors) if folder.is_dir()]


def _named(folder: Path, pattern: str) -> list[Path]:
    return [path for path in folder.glob("*") if re.fullmatch(pattern, path.name)]


def _was_locked(state: Path, path: Path) -> bool:
    """A trial takes a lock before it makes a cache or an image, and the lock's file stays for ever."""
    return (state / LOCKS_FOLDER / path.name.removesuffix(HALF_DELETED)).exists()


def _holds_own_key(result: Path) -> bool:
    with suppress(OSError):
        return f'"reuse_key":"{result.stem}"'.encode() in result.read_bytes()
    return False
