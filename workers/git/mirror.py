"""One mirror for each remote repository. A local repository is read where it is, and never written."""

import base64
import re
import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from workers.config.errors import OutageError, UnavailableError, UserError
from workers.config.model import digest
from workers.config.settings import is_remote
from workers.git.errors import DamagedMirrorError, GitError
from workers.git.repository import Repository
from workers.system.folders import remove_tree
from workers.system.locks import locked

# The mirror's copy of the remote HEAD. It is a branch, since `git fsck` takes any other HEAD for damage.
_DEFAULT_BRANCH = "refs/heads/xla-bisect-default"
_BRANCHES = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*", f"+HEAD:{_DEFAULT_BRANCH}")
_FULL_HASH = re.compile("[0-9a-f]{40}")
_NO_ACCESS = re.compile("not found|could not read Username|Authentication failed|does not appear to be a git", re.I)
_OVERLOADED = re.compile(r"(?:returned error:|HTTP) (?:5\d\d|408|429)\b")
_TURNED_AWAY = re.compile(r"(?:returned error:|HTTP) 4\d\d\b|Permission denied|Host key|certificate")
_OUT_OF_REACH = re.compile("unable to (?:access|connect)|RPC failed|early EOF|hung up|Could not read from remote")
_FULL = "No space left"
_COMPLAINT = re.compile("^(?:error|fatal):", re.MULTILINE)
# By command and exit status, the complaints of a sound mirror: a conflict, a file that is gone, an ambiguous name.
_ORDINARY = {("apply", 1), ("blame", 128), ("cat-file", 0)}
# The bits that fsck also sets in its exit status for a flaw of the history itself, such as a bad time zone.
_MAY_BE_FORMAT = 0b101


class NoAccessError(UserError):
    """The repository does not exist, or the credential may not read it."""


def absolute(address: str) -> str:
    """An address from the command line, as a URL or an absolute path. A folder with a colon in its name is a path."""
    path = Path(address).expanduser()
    return address if is_remote(address) and not path.is_dir() else str(path.resolve())


def open_source(
    address: str,
    state: Path,
    revisions: Iterable[str] | None = (),
    token: str | None = None,
    *,
    refresh: bool = False,
    cancelled: threading.Event | None = None,
) -> Repository:
    """Open a local repository, or the mirror of a remote one.

    A mirror is fetched first if it may lack one of `revisions`, if that is empty, or with `refresh`. With `revisions`
    None, it is never fetched. A read that meets damage deletes the mirror and raises `DamagedMirrorError`.
    """
    if not is_remote(address):
        return Repository.open(Path(address).expanduser())
    mirror = _Mirror(address, state, token, cancelled)
    wanted = list(revisions or ())
    if revisions is not None and (refresh or not wanted or mirror.lacking(wanted)):
        mirror.update(wanted)
    return _Reader(mirror)


def discard_if_damaged(address: str, state: Path, cancelled: threading.Event) -> None:
    """Delete a remote repository's mirror if `git fsck` finds fault with it. The next use fetches it anew."""
    if is_remote(address):
        mirror = _Mirror(address, state, None, cancelled)
        with locked(mirror.lock):
            mirror.discard_if_damaged(thorough=True)


class _Mirror:
    def __init__(self, url: str, state: Path, token: str | None, cancelled: threading.Event | None) -> None:
        self._url = url
        self._cancelled = cancelled or threading.Event()
        self._folder = state / "mirrors" / f"{digest(url)[:16]}.git"
        self._token = token
        self.lock = self._folder.with_suffix(".lock")
        self.repository = Repository(self._folder, url)

    def lacking(self, revisions: list[str]) -> list[str]:
        """The revisions that need a fetch. A branch or a tag always does, since it may have moved."""
        return [name for name in revisions if not (_FULL_HASH.fullmatch(name) and self.repository.has_whole(name))]

    def update(self, revisions: list[str]) -> None:
        with locked(self.lock):
            try:
                self._update(revisions)
            except UnavailableError as error:
                is_explained = isinstance(error, OutageError) or _TURNED_AWAY.search(str(error)) or _FULL in str(error)
                if not self.discard_if_damaged(thorough=not is_explained):
                    raise
                self._update(revisions)

    def birth(self) -> tuple[int, int] | None:
        """Tells this mirror from one that takes its place. Git writes that file only as it makes a repository."""
        with suppress(FileNotFoundError):
            status = (self._folder / "config").stat()
            return status.st_ino, status.st_mtime_ns
        return None

    def discard_if_damaged(self, *, thorough: bool) -> bool:
        """Only a `thorough` check reads the content of files. The caller holds the lock."""
        depth = "--full" if thorough else "--connectivity-only"
        try:
            status, stderr = 0, self.repository.supervise("fsck", "--no-dangling", depth, cancelled=self._cancelled)
        except GitError as error:
            status, stderr = error.status, error.stderr
        if not (status & ~_MAY_BE_FORMAT or _COMPLAINT.search(stderr)):
            return False
        # It is moved aside first, so that no reader sees half of it.
        aside = self._folder.with_suffix(".damaged")
        remove_tree(aside)
        with suppress(FileNotFoundError):
            self._folder.rename(aside)
        remove_tree(aside)
        return True

    def _update(self, revisions: list[str]) -> None:
        if not (self._folder / "HEAD").exists():
            self.repository.create()
        # The mirror's lock is ours, so these were left by a fetch that was killed.
        for pattern in ("*.lock", "refs/**/*.lock", "objects/pack/tmp_*"):
            for leftover in self._folder.glob(pattern):
                leftover.unlink(missing_ok=True)
        try:
            self.repository.run("symbolic-ref", "HEAD", _DEFAULT_BRANCH)
            self._fetch(*_BRANCHES)
            for name in self.lacking(revisions):
                self._fetch_outside_branches(name)
        except GitError as error:
            raise self._explained(error) from None

    def _explained(self, error: GitError) -> UserError:
        if _NO_ACCESS.search(error.stderr):
            return NoAccessError(
                f"Cannot read {self._url} ({error.detail}); check the address, and for a private repository "
                "set `private = true` and XLA_BISECT_FETCH_TOKEN."
            )
        unreachable = _OUT_OF_REACH.search(error.stderr) and not _TURNED_AWAY.search(error.stderr)
        # Only a host that has answered before counts as down. Otherwise the address is more likely wrong.
        down = _OVERLOADED.search(error.stderr) or (unreachable and self.repository.find("HEAD"))
        kind = OutageError if down else UnavailableError
        remedy = "make room on the disk" if _FULL in error.stderr else "check the network"
        return kind(f"Cannot fetch {self._url} ({error.detail}); {remedy}.")

    def _fetch_outside_branches(self, name: str) -> None:
        """Fetch a commit that is on no branch, such as a PR's. It gets a ref, so that it outlives a force push."""
        if _FULL_HASH.fullmatch(name):
            refspec = f"+{name}:refs/kept/{name}"
        elif pull := re.fullmatch(r"(?:refs/)?(pull/\d+/head)", name):
            refspec = f"+refs/{pull[1]}:refs/{pull[1]}"
        else:
            return
        try:
            self._fetch(refspec)
        except GitError as error:
            # That a commit does not exist is for the caller to say, when it resolves the name.
            if not re.search("not our ref|unadvertised object|find remote ref", error.stderr):
                raise

    def _fetch(self, *refspecs: str) -> None:
        settings = {"http.lowSpeedLimit": "1000", "http.lowSpeedTime": "120"}
        if self._token:
            credentials = base64.b64encode(f"x-access-token:{self._token}".encode()).decode()
            settings[f"http.{self._url}.extraHeader"] = f"Authorization: Basic {credentials}"
        # Through the environment, a token shows in no process listing and no config file.
        env = {"GIT_CONFIG_COUNT": str(len(settings)), "GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file"}
        for index, (name, value) in enumerate(settings.items()):
            env |= {f"GIT_CONFIG_KEY_{index}": name, f"GIT_CONFIG_VALUE_{index}": value}
        options = ("--quiet", "--prune", "--no-tags", "--update-shallow")
        fetching = self.repository.with_env(**env)
        fetching.supervise("fetch", *options, "--", self._url, *refspecs, cancelled=self._cancelled)


class _Reader(Repository):
    """A mirror as others read it. Damage can pass for a wrong hash or an absent file, so any doubt has it checked."""

    def __init__(self, mirror: _Mirror) -> None:
        super().__init__(mirror.repository.git_dir, mirror.repository.name)
        self._mirror = mirror
        self._birth = mirror.birth()
        self._was_sound = False

    def _check(self, command: str, status: int, stderr: str) -> None:
        if _COMPLAINT.search(stderr) and (command, status) not in _ORDINARY:
            self._verify(thorough=command != "rev-parse")  # That reads no file, and complains of typing mistakes.
        elif self._mirror.birth() != self._birth:
            raise self._damaged()
        super()._check(command, status, stderr)

    def content_missing(self, file: str) -> NoReturn:
        self._verify(thorough=True)
        raise self._damaged()

    def missing_history(self, problem: str, remedy: str) -> UserError:
        self._verify(thorough=False)
        return super().missing_history(problem, remedy)

    def _verify(self, *, thorough: bool) -> None:
        with locked(self._mirror.lock):
            # Another reader may have found the damage first.
            if self._mirror.birth() != self._birth:
                raise self._damaged()
            # A history may have many pins that lead nowhere, and one quick check serves them all.
            if (thorough or not self._was_sound) and self._mirror.discard_if_damaged(thorough=thorough):
                raise self._damaged()
        self._was_sound = True

    def _damaged(self) -> DamagedMirrorError:
        return DamagedMirrorError(f"The mirror of {self.name} is damaged and will be fetched anew; try again.")
