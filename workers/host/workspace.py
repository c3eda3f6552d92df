"""The folders that a slot keeps between trials of one repository and trust level."""

import os
import shutil
import stat
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from workers.host.cache import last_loss
from workers.host.checkout import Checkout
from workers.identity import cache_key, outputs_key, workspace_key
from workers.system.folders import remove_tree
from workers.trial import Attachment, TrialSpec

_UNPRIVILEGED_ID = 1000
_SHARED_WITH_GROUP = 0o2775


def container_user() -> tuple[int, int]:
    """The worker's own user, so that it can delete what builds leave; never root."""
    return (os.getuid(), os.getgid()) if os.getuid() else (_UNPRIVILEGED_ID, _UNPRIVILEGED_ID)


def _empty(folder: Path) -> None:
    """The folder itself stays if it can, as a container may have it mounted."""
    with suppress(OSError):
        if not folder.is_symlink() and folder.stat().st_mode & stat.S_IRWXU == stat.S_IRWXU:
            for path in list(folder.iterdir()):
                remove_tree(path)
            return
    remove_tree(folder)


class Workspace:
    def __init__(self, slot: Path, state: Path, spec: TrialSpec, image_digest: str | None) -> None:
        self.state = state
        self.root = slot / "workspaces" / workspace_key(spec)
        self.cache = state / "caches" / cache_key(spec, image_digest)
        self.out, self.report, self.home, self.tmp = (self.root / name for name in ("out", "report", "home", "tmp"))
        self.kept = self.root / "kept"
        sources = {"xla": spec.xla, "consumer": spec.consumer, "dependency": spec.dependency, "project": spec.project}
        self.sources = {name: source for name, source in sources.items() if source}
        self.sources |= {f"via/{source.name}": source for source in spec.via}
        self.checkouts = {name: Checkout(self.root / name, self.root / "git" / name) for name in self.sources}
        self.for_containers = image_digest is not None
        self._prebuilt = spec.prebuilt is not None
        self._for_docker = spec.recipe.executor == "docker"
        self._conditions = outputs_key(spec, image_digest)
        self._last_loss = last_loss(self.cache)

    @property
    def writable(self) -> list[Path]:
        """What a build may write to, beside the cache."""
        own = dict.fromkeys([*(checkout.folder for checkout in self.checkouts.values()), self.working_folder])
        return [self.out, self.report, self.home, self.tmp, self.kept, *own]

    @property
    def working_folder(self) -> Path:
        checkout = self.checkouts.get("consumer") or self.checkouts.get("xla")
        return checkout.folder if checkout and not self._prebuilt else self.root / "work"

    @property
    def intact(self) -> bool:
        """Whether all that its last build made is still there."""
        present = all(folder.is_dir() for folder in (*self.writable, self.cache))
        return present and last_loss(self.cache) == self._last_loss

    def open(self, *, fresh: bool) -> bool:
        """Make the folders ready for a build, and say whether earlier outputs had to go."""
        record = self.root / "conditions"
        cold = fresh or not record.exists() or record.read_bytes() != self._conditions.encode()
        for folder in (self.report, self.tmp, self.root / "work"):
            _empty(folder)
        for folder in (self.out, self.home) if cold else ():
            remove_tree(folder)
        record.unlink(missing_ok=True)
        for folder in (*self.writable, self.cache):
            self._create(folder)
        self._last_loss = last_loss(self.cache)
        return cold

    def mark_ready(self) -> None:
        (self.root / "conditions").write_text(self._conditions)

    def empty_kept(self) -> None:
        """Whatever a build left in the folder of kept files, or in its place."""
        _empty(self.kept)
        self._create(self.kept)

    def renew_working_folder(self) -> None:
        """Leave in it only a copy of the project's files. The folder itself stays, as a container may have it."""
        for path in self.working_folder.iterdir():
            remove_tree(path)
        if project := self.checkouts.get("project"):
            without_git = shutil.ignore_patterns(".git")
            shutil.copytree(project.folder, self.working_folder, symlinks=True, ignore=without_git, dirs_exist_ok=True)
            for path in self.working_folder.rglob("*") if self._for_docker else ():
                os.chown(path, *container_user(), follow_symlinks=False)

    def place(self, files: Sequence[Attachment]) -> None:
        """Put fresh copies into the working folder. Whatever else lies on their way goes first, as it may be a link."""
        for file in files:
            path = Path(file.path)
            for folder in (self.working_folder / parent for parent in reversed(path.parents[:-1])):
                if folder.is_symlink() or not folder.is_dir():
                    remove_tree(folder)
                    self._create(folder)
            remove_tree(path := self.working_folder / path)
            path.write_bytes(file.content)
            path.chmod(0o775 if file.executable else 0o664)

    def _create(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        if self._for_docker:
            os.chown(folder, *container_user())
            folder.chmod(_SHARED_WITH_GROUP)
