"""The file of a trial's image on the shared file system, which stays the same for a whole bisection."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from workers.config.errors import UnavailableError, UnfitError, UserError
from workers.config.model import digest
from workers.config.settings import is_image_file
from workers.config.text import shorten
from workers.executors.slurm.forms import Runtime
from workers.executors.slurm.job import Job
from workers.executors.step import NoSuchArtifact, Step
from workers.host.cache import cache_lock
from workers.host.slot import Slot
from workers.system.locks import locked

_MISSING_TAG = ("manifest unknown", "404 Not Found")


@contextmanager
def image_file(runtime: Runtime, slot: Slot, cancelled: threading.Event) -> Iterator[tuple[Path, str]]:
    """The file and a digest of its path, size and time. Reading gigabytes for each trial would take too long."""
    spec, name = runtime.spec, runtime.spec.recipe.image or ""
    with ExitStack() as held:
        if is_image_file(name):
            # Earlier trials followed a link such as `latest.sif`, which may have moved since.
            file = Path(spec.image_source or name).expanduser().resolve()
        else:
            file = slot.state / "images" / f"{digest(name)}{runtime.suffix}"
            held.enter_context(cache_lock(file))
            _pull_if_missing(runtime, name, file, slot, cancelled)
        if not file.exists():
            raise UnfitError(f"There is no image {file}; put it on the shared file system, or correct `image`.")
        found = f"file:{digest(str(file), file.stat().st_size, file.stat().st_mtime_ns)}"
        if spec.image_digest not in (None, found):
            raise UserError(f"The image {name} changed during the bisection, so its trials do not compare; ask again.")
        yield file, found


def _pull_if_missing(runtime: Runtime, name: str, file: Path, slot: Slot, cancelled: threading.Event) -> None:
    while not file.exists():
        with locked(slot.state / "images.lock", wait=False) as taken:
            if taken and not file.exists():
                _pull(runtime, name, file, slot, cancelled)
        with slot.waiting(f"for the image {name}"):
            if cancelled.wait(0.2):
                raise UnavailableError("The pull was cancelled.")


def _pull(runtime: Runtime, name: str, file: Path, slot: Slot, cancelled: threading.Event) -> None:
    """In a job, as a login node may have no runtime, and is no place for unpacking."""
    spec, recipe = runtime.spec, runtime.spec.recipe
    unfinished, log = slot.folder / f"image{runtime.suffix}", slot.folder / "pull.log"
    command, launch = runtime.pulling(name, unfinished)
    try:
        step = Step(command, {}, log, recipe.build_seconds, recipe.log_bytes, cancelled)
        ended = Job(slot, spec.id, step, launch, recipe.slurm.build).run()
        if ended.code or not unfinished.exists():
            words = ended.interruption or log.read_text(errors="replace").strip().rpartition("\n")[2]
            raise UnavailableError(f"Cannot pull the image {name} ({shorten(words, 400)}); check its name.")
        file.parent.mkdir(exist_ok=True)
        unfinished.rename(file)
    except UnavailableError as error:
        if spec.prebuilt and spec.prebuilt.kind == "image" and any(words in str(error) for words in _MISSING_TAG):
            raise NoSuchArtifact(f"There is no image {name}") from None
        raise
    finally:
        unfinished.unlink(missing_ok=True)
