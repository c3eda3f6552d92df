"""How much disk the parts of a state folder take, without walking them after every build."""

import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter, ValidationError

from workers.config.settings import DAY
from workers.host.cache import last_use
from workers.system.folders import write_atomically
from workers.system.state_folder import LOCKS_FOLDER

# A walk that took longer than this is made again only after so many times its length, which keeps it to 1% of the time.
_QUICK_SECONDS = 0.5
_REST_FACTOR = 100


class Size(NamedTuple):
    taken: int
    """In bytes."""
    complete: bool
    """False if a part could not be read."""


class _Measurement(NamedTuple):
    taken: int
    when: float
    seconds: float
    last_use: float

    def stands(self, *, changed: bool) -> bool:
        rest = self.seconds * _REST_FACTOR if self.seconds > _QUICK_SECONDS else 0
        return 0 <= time.time() - self.when < (rest if changed else max(rest, DAY))


_MEASUREMENTS = TypeAdapter(dict[Path, _Measurement])


def measure(path: Path) -> Size:
    """By `du`, which follows no link."""
    done = subprocess.run(["du", "-sk", "--", path], capture_output=True, env={"LC_ALL": "C"}, check=False)
    return Size(1024 * int(done.stdout.partition(b"\t")[0] or 0), b"Permission denied" not in done.stderr)


class Sizes:
    """The measurements that a state folder's slots share. Only the slot that is trimming it uses them."""

    def __init__(self, state: Path) -> None:
        self._file = state / LOCKS_FOLDER / "sizes.json"
        self._known: dict[Path, _Measurement] = {}
        with suppress(OSError, ValidationError):
            self._known = _MEASUREMENTS.validate_json(self._file.read_bytes())

    def of(self, path: Path, *, under_lock: bool) -> int:
        """What changes only `under_lock`, its `cache_lock`, is not walked again until it has been used."""
        known, used = self._known.get(path), last_use(path)
        if not (known and known.stands(changed=not under_lock or known.last_use != used)):
            started = time.monotonic()
            known = _Measurement(measure(path).taken, time.time(), time.monotonic() - started, used)
            self._known[path] = known
        return known.taken

    def forget(self, path: Path) -> None:
        self._known.pop(path, None)

    def save(self) -> None:
        if self._known or self._file.exists():
            present = {path: known for path, known in self._known.items() if path.exists()}
            write_atomically(self._file, _MEASUREMENTS.dump_json(present))
