"""Bring a workspace to a trial's commits and patches."""

import threading
from collections.abc import Callable
from dataclasses import dataclass

from workers.config.errors import UnavailableError, UnfitError, UserError
from workers.config.settings import is_remote
from workers.git.errors import DamagedMirrorError, GitError
from workers.git.mirror import NoAccessError, discard_if_damaged, open_source
from workers.git.repository import Repository
from workers.host.workspace import Workspace
from workers.patches import PatchedFile, apply_patches
from workers.system.folders import remove_tree
from workers.trial import Source, TrialSpec


@dataclass
class CheckingOut:
    spec: TrialSpec
    workspace: Workspace
    fetch_token: Callable[[], str | None]
    cancelled: threading.Event

    def run(self) -> None:
        try:
            self._switch()
        except (GitError, DamagedMirrorError):
            self._repair()
            self._switch()

    def _repair(self) -> None:
        remove_tree(self.workspace.root)
        for source in self.workspace.sources.values():
            discard_if_damaged(source.url, self.workspace.state, self.cancelled)
            if self._fetch(source).find(source.commit):
                continue
            if not is_remote(source.url):
                raise UnfitError(
                    f"{source.commit[:10]} is not in {source.url} on this machine; fetch it there, or configure a URL."
                ) from None
            raise UnavailableError(
                f"{source.commit[:10]} is no longer in {source.url}; after a force push, ask again."
            ) from None

    def _switch(self) -> None:
        workspace = self.workspace
        cold = workspace.open(fresh=self.spec.fresh) or not self.spec.recipe.keep_outputs
        for name, source in workspace.sources.items():
            repository = self._fetch(source)
            patches = [patch for patch in self.spec.patches if patch.checkout == name]
            patched = apply_patches(repository, source.commit, patches)
            if name == "consumer" and (path := self.spec.submodule):
                target = "../" * (path.count("/") + 1) + workspace.checkouts["xla"].folder.name
                patched[path] = PatchedFile(content=target.encode(), executable=False, link=True)
            # Commands may append to a file that git ignores, and must find it as an archive would have it.
            is_edited = not all(patch.is_diff for patch in patches)
            workspace.checkouts[name].switch(repository, source.commit, patched, self.cancelled, cold=cold or is_edited)
        workspace.mark_ready()

    def _fetch(self, source: Source) -> Repository:
        token = self.fetch_token() if source.private else None
        try:
            return open_source(source.url, self.workspace.state, [source.commit], token, cancelled=self.cancelled)
        except NoAccessError as error:
            # The bot could read it, so a lent token may only have been late or out of date.
            raise UnavailableError(str(error)) from None
        except UserError:
            if is_remote(source.url):
                raise
            raise UnfitError(f"This machine has no clone at {source.url}; put one there, or configure a URL.") from None
