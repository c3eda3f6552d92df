"""A reusable work tree whose git metadata lies outside it, where a build cannot write."""

import os
import threading
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from workers.git.repository import BRANCHES_AND_TAGS, ISOLATED, Repository
from workers.patches import PatchedFile
from workers.system.folders import remove_tree

# The container's user shares only the group.
GROUP_WRITABLE = 0o002
# Git waits for ever on a named pipe that a build left as `.gitignore`.
_SWITCH_SECONDS = 900


class Checkout:
    def __init__(self, folder: Path, git_dir: Path) -> None:
        self.folder = folder
        self.git_dir = git_dir
        self.borrowed: list[Path] = []
        self._git = Repository(git_dir, env=ISOLATED | {"GIT_WORK_TREE": str(folder)})

    def switch(
        self,
        source: Repository,
        commit: str,
        patched: Mapping[str, PatchedFile | None],
        cancelled: threading.Event,
        *,
        cold: bool,
    ) -> None:
        """Make the tree `commit` plus `patched`, writing only the files that differ.

        Ignored files stay, as the outputs of an incremental build, unless `cold`.
        """
        self._attach(source)
        change_files = partial(self._git.supervise, cancelled=cancelled, seconds=_SWITCH_SECONDS, umask=GROUP_WRITABLE)
        change_files("clean", "-ffdqx" if cold else "-ffdq")
        staging = self._git.with_env(GIT_INDEX_FILE=str(self.git_dir / "patched-index"))
        tree = write_patched_tree(staging, commit, patched) if patched else commit
        change_files("read-tree", "--reset", "-u", tree)
        (self.git_dir / "HEAD").write_text(f"{commit}\n")

    def _attach(self, source: Repository) -> None:
        if not (self.git_dir / "HEAD").exists():
            self._git.create()
            self._git.run("config", "core.bare", "false")
        for leftover in self.git_dir.glob("*.lock"):
            leftover.unlink()
        self.borrowed = source.object_folders()
        (self.git_dir / "objects/info/alternates").write_text(f"{self.borrowed[0]}\n")
        # Builds name their version with `git describe`, which needs the tags, and must know where the history ends.
        refs = source.raw("for-each-ref", "--format=%(objectname) %(refname)", *BRANCHES_AND_TAGS)
        (self.git_dir / "packed-refs").write_bytes(refs)
        (self.git_dir / "shallow").unlink(missing_ok=True)
        if roots := source.shallow_roots():
            (self.git_dir / "shallow").write_text(roots)
        # A partial clone lacks some files. They are fetched from its remote into this git folder, not into the clone.
        for name, value in source.config("--local", "--get-regexp", r"^remote\..*\.promisor$").items():
            remote = name.removesuffix(".promisor")
            self._git.run("config", name, value)
            self._git.run("config", f"{remote}.url", source.run("config", f"{remote}.url"))
        # For the build's own git commands. Ours name the git folder, and never read this file.
        pointer = self.folder / ".git"
        remove_tree(pointer)
        pointer.write_text(f"gitdir: {os.path.relpath(self.git_dir, self.folder)}\n")


def write_patched_tree(staging: Repository, commit: str, patched: Mapping[str, PatchedFile | None]) -> str:
    """Patching in git's objects leaves an unchanged patched file untouched on disk, so that it is not rebuilt."""
    entries = b""
    for path, file in patched.items():
        if file is None:
            mode, blob = "0", "0" * 40
        else:
            mode = "120000" if file.link else "100755" if file.executable else "100644"
            blob = staging.run("hash-object", "-w", "--stdin", stdin=file.content, umask=GROUP_WRITABLE)
        entries += f"{mode} {blob}\t".encode() + os.fsencode(path) + b"\0"
    staging.run("read-tree", commit)
    staging.run("update-index", "-z", "--index-info", stdin=entries)
    return staging.run("write-tree", umask=GROUP_WRITABLE)
