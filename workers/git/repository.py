"""Read a git repository. Every git command of the product goes through here."""

import copy
import math
import os
import re
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from io import BufferedReader, BytesIO
from pathlib import Path, PurePosixPath
from typing import IO, Any, NoReturn, TypedDict, Unpack, cast

import git

from workers.config.errors import UserError
from workers.config.model import Value
from workers.config.text import shorten
from workers.git.errors import Abandoned, GitError
from workers.system.processes import group_guard, kill_group

# Output must not depend on the user's settings, and no repository may run a program of its own.
_OPTIONS = (
    "core.quotePath=false",
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "color.ui=false",
    "diff.noprefix=false",
    "diff.mnemonicPrefix=false",
    "log.showSignature=false",
    "i18n.logOutputEncoding=UTF-8",
    "gc.auto=0",
    "maintenance.auto=false",
)
_ENVIRONMENT = {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "GIT_LITERAL_PATHSPECS": "1"}
# Without the user's config, an attributes file in the tree has no filter program to name.
ISOLATED = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
BRANCHES_AND_TAGS = ("refs/heads", "refs/remotes", "refs/tags")
_LONGEST_AUTHOR, _LONGEST_TITLE = 100, 200


class _Options(TypedDict, total=False):
    umask: int
    kill_after_timeout: float


class Commit(Value):
    sha: str
    title: str = ""
    author: str = ""
    date: str = ""


class Repository:
    def __init__(self, git_dir: Path, name: str | None = None, env: Mapping[str, str] | None = None) -> None:
        self.git_dir = git_dir
        self.name = name or str(git_dir)
        self._env = _ENVIRONMENT | dict(env or {})

    @classmethod
    def open(cls, path: Path) -> "Repository":
        """The repository at `path`: bare, a work tree, or a folder inside one."""
        try:
            with git.Repo(path, search_parent_directories=True, expand_vars=False) as repo:
                return cls(Path(repo.git_dir).resolve(), str(path))
        except (git.InvalidGitRepositoryError, git.NoSuchPathError):
            raise UserError(f"{path} is not a git repository; give the path of a clone, or a URL.") from None

    def with_env(self, **env: str) -> "Repository":
        """The same repository, with more environment variables for its commands."""
        changed = copy.copy(self)
        changed._env = self._env | env
        return changed

    def _execute(self, args: tuple[str, ...], **options: Any) -> object:
        settings = [part for option in _OPTIONS for part in ("-c", option)]
        command = ["git", f"--git-dir={self.git_dir}", *settings, *args]
        folder = self._env.get("GIT_WORK_TREE", self.git_dir)
        try:
            # Its own session keeps Ctrl-C, which the caller handles, from failing a command halfway.
            return git.Git(folder).execute(command, env=self._env, start_new_session=True, **options)
        except git.GitCommandNotFound as error:
            self._check(args[0], 127, f"fatal: {error.status}")
            raise

    def raw(self, *args: str, stdin: bytes = b"", **options: Unpack[_Options]) -> bytes:
        """Run `git ARGS` and return its output. Raises `GitError` if it fails."""
        with tempfile.TemporaryFile() as source:
            source.write(stdin)
            source.seek(0)
            reply = self._execute(
                args,
                istream=source,
                with_extended_output=True,
                with_exceptions=False,
                stdout_as_string=False,
                strip_newline_in_stdout=False,
                **options,
            )
        status, output, stderr = cast(tuple[int, bytes, str], reply)
        self._check(args[0], status, stderr)
        return output

    def _check(self, command: str, status: int, stderr: str) -> None:
        """Called with the end of every command that reads."""
        if status:
            raise GitError(command, status, stderr)

    def content_missing(self, file: str) -> NoReturn:
        """Fail for a file that a commit lists, and that git cannot read. It must never pass for an absent one."""
        raise UserError(f"The content of {file} is missing from {self.name}; use a complete clone.")

    def run(self, *args: str, stdin: bytes = b"", **options: Unpack[_Options]) -> str:
        """Like `raw`, as text without its last newline."""
        return self.raw(*args, stdin=stdin, **options).decode(errors="replace").rstrip("\n")

    def supervise(
        self, *args: str, cancelled: threading.Event, seconds: float = math.inf, **options: Unpack[_Options]
    ) -> str:
        """Run a long command, and return its stderr. It ends with this process, on Ctrl-C, and when cancelled."""
        handle = cast(git.Git.AutoInterrupt, self._execute(args, as_process=True, **options))
        process = cast("subprocess.Popen[bytes]", handle.proc)
        guard, deadline = group_guard(process.pid), time.monotonic() + seconds
        try:
            while time.monotonic() < deadline:
                with suppress(subprocess.TimeoutExpired):
                    stderr = process.communicate(timeout=0.1)[1].decode(errors="replace")
                    break
                if cancelled.is_set():
                    raise Abandoned
            else:
                stderr = f"stopped after {seconds:g} s"
            if process.returncode != 0:
                raise GitError(args[0], process.returncode or 1, stderr)
            return stderr
        finally:
            kill_group(process.pid)
            process.wait()
            guard.dismiss()

    def create(self) -> None:
        """Make it as an empty, bare repository."""
        self.git_dir.mkdir(parents=True, exist_ok=True)
        Repository(self.git_dir).run("init", "--quiet", "--bare", "--template=")

    @contextmanager
    def _running(self, *args: str) -> Iterator[tuple[IO[bytes], BufferedReader]]:
        """The input and the output of a command, while it runs."""
        handle = cast(git.Git.AutoInterrupt, self._execute(args, as_process=True, istream=subprocess.PIPE))
        with cast("subprocess.Popen[bytes]", handle.proc) as process, ThreadPoolExecutor(1) as pool:
            assert process.stdin and process.stderr
            # Git would wait for ever once its complaints had filled the pipe.
            stderr = pool.submit(process.stderr.read)
            try:
                yield process.stdin, cast(BufferedReader, process.stdout)
                process.stdin.close()
            except BaseException:
                kill_group(process.pid)
                raise
        self._check(args[0], process.returncode, stderr.result().decode(errors="replace"))

    def stream(self, *args: str, chunk_bytes: int = 1 << 20) -> Iterator[bytes]:
        """The output of a command, for when it is too large to hold. A chunk ends inside no line but a longer one."""
        with self._running(*args) as (_, output):
            while chunk := output.read1(chunk_bytes):
                yield chunk + output.readline(chunk_bytes)

    @contextmanager
    def blob_reader(self) -> Iterator[Callable[[str], bytes]]:
        """A function from a blob's id to its content. One process serves all calls, which may not overlap."""

        def read(blob: str) -> bytes:
            # A git that has died gives no answer, which is dealt with below.
            with suppress(BrokenPipeError):
                os.write(questions.fileno(), f"{blob}\n".encode())
            size = answers.readline().rpartition(b" ")[2].strip()
            # The content ends with a newline, unless git died halfway.
            if not size.isdigit() or len(content := answers.read(int(size) + 1)) <= int(size):
                self.content_missing(f"a file ({blob[:10]})")
            return content[:-1]

        with self._running("cat-file", "--batch") as (questions, answers):
            yield read

    @property
    def _common_dir(self) -> Path:
        """The git folder that a linked work tree shares with the main one."""
        link = self.git_dir / "commondir"
        return (self.git_dir / (link.read_text().rstrip("\n") if link.exists() else "")).resolve()

    def object_folders(self) -> list[Path]:
        """Its own object folder, then every one that it borrows from."""
        folders = [self._common_dir / "objects"]
        for folder in folders:
            alternates = folder / "info" / "alternates"
            for line in alternates.read_text().splitlines() if alternates.exists() else []:
                if (borrowed := (folder / line).resolve()) not in folders and borrowed.is_dir():
                    folders.append(borrowed)
        return folders

    def shallow_roots(self) -> str:
        """The commits at which a shallow clone's history is cut off, one a line. Empty for a whole history."""
        listing = self._common_dir / "shallow"
        return listing.read_text() if listing.exists() else ""

    def missing_history(self, problem: str, remedy: str) -> UserError:
        """The error for a commit or an ancestor that is not there. A shallow clone is the likelier cause."""
        if self.shallow_roots():
            remedy = f"{self.name} is a shallow clone, so run `git fetch --unshallow` there, or {remedy}"
        return UserError(f"{problem}; {remedy}.")

    def find(self, revision: str) -> str | None:
        """The commit that `revision` names, if there is exactly one."""
        if not revision or revision.startswith("-") or not revision.isprintable():
            return None
        with suppress(GitError):
            found = self.run("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
            return found if len(found) == 40 else None
        return None

    def has_whole(self, commit: str) -> bool:
        """Whether a commit is there with its files and its history. A fetch that broke off leaves some without."""
        with suppress(GitError):
            self.run("rev-list", "--objects", "--quiet", f"{commit}^{{commit}}", "--not", "--all", "--")
            return True
        return False

    def require(self, revision: str, problem: str, remedy: str) -> str:
        """Like `find`, for a commit that has to be there."""
        if found := self.find(revision):
            return found
        raise self.missing_history(problem, remedy)

    def resolve(self, revision: str, role: str = "The revision") -> str:
        """Like `find`, and `#N` names a pull request. A bad revision is the user's error, which calls it `role`."""
        if found := self.find(revision):
            return found
        if revision.startswith("#") and revision[1:].isdecimal():
            return self._landed(int(revision[1:]))
        if len(revision) >= 4 and revision.isalnum() and "\n" in self.run("rev-parse", f"--disambiguate={revision}"):
            raise UserError(f"{role} {revision!r} is ambiguous in {self.name}; give more digits of the hash.")
        raise self.missing_history(
            f"{role} {revision!r} is not a commit of {self.name}", "check the hash, or fetch it first"
        )

    def _landed(self, pull: int) -> str:
        """The newest commit that landed a pull request. XLA imports those as new commits, so only titles tell."""
        title = re.compile(rf"^(?:PR #{pull}:|Merge pull request #{pull} )|^(?!Revert).*\(#{pull}\)$")
        mentions = self.run("log", "--first-parent", "--format=%H %s", "-F", f"--grep=#{pull}", "HEAD", "--")
        if found := [line[:40] for line in mentions.splitlines() if title.search(line[41:])]:
            return found[0]
        raise self.missing_history(f"Pull request #{pull} has not landed in {self.name}", "give a commit's hash")

    def _if_found(self, *args: str) -> str | None:
        """Like `run`, for a command that exits 1 when it finds nothing."""
        try:
            return self.run(*args)
        except GitError as error:
            if error.status == 1:
                return None
            raise

    def merge_base(self, first: str, second: str) -> str | None:
        """The newest common ancestor, or None if the two share no history."""
        return self._if_found("merge-base", first, second)

    def grep(self, commit: str, texts: Iterable[str], *flags: str, globs: Sequence[str] = ()) -> list[tuple[str, str]]:
        """A path and a text for each time that one of `texts` stands in a commit's files, or in those that fit."""
        words, globbing = [part for text in texts for part in ("-e", text)], self.with_env(GIT_LITERAL_PATHSPECS="0")
        found = words and globbing._if_found("grep", "-zoF", *flags, *words, commit, "--", *globs)
        return re.findall(rf"^{re.escape(commit)}:([^\0]+)\0(.*)", found or "", re.MULTILINE)

    def is_ancestor(self, older: str, newer: str) -> bool:
        """Whether `newer` descends from `older`, or is the same commit."""
        return self.merge_base(older, newer) == older

    def read(self, commit: str, path: str) -> bytes | None:
        """A file's content at a commit, or None if the commit has no such file."""
        if not path or path.startswith("/") or ".." in PurePosixPath(path).parts:
            return None
        details, _, name = self.raw("ls-tree", "-z", "--full-tree", commit, "--", path).partition(b"\t")
        if b" blob " not in details or name != os.fsencode(f"{path}\0"):
            return None
        try:
            return self.raw("cat-file", "blob", details.split()[2].decode())
        except GitError:
            self.content_missing(f"{path} at {commit[:10]}")

    def read_each(self, names: Sequence[str]) -> Iterator[bytes | None]:
        """The contents of objects, by id or as COMMIT:PATH, from one call of git. None for one that is not there."""
        queries = "".join(f"{name}\n" for name in names).encode()
        output = BytesIO(self.raw("cat-file", "--batch=%(objectsize)", stdin=queries) if names else b"")
        for size in map(bytes.strip, output):
            yield output.read(int(size) + 1)[:-1] if size.isdigit() else None

    def look_up_each(self, names: Iterable[str], field: str) -> list[str]:
        """One field of each object, such as `objectsize`. For a name that fits none or several, git's words on that."""
        queries = "".join(f"{name}\n" for name in names).encode()
        return self.run("cat-file", f"--batch-check=%({field})", stdin=queries).splitlines() if queries else []

    def diff(self, before: str, after: str) -> bytes:
        """The patch from one commit or tree to another."""
        return self.raw("diff-tree", "-r", "-p", "--full-index", "--no-renames", before, after)

    def config(self, *options: str) -> dict[str, str]:
        """The settings that `git config OPTIONS` lists; none if it cannot read them."""
        with suppress(GitError):
            rows = self.run("config", "--null", *options).split("\0")
            return {key: value for key, _, value in (row.partition("\n") for row in rows if row)}
        return {}

    def log(self, *args: str) -> list[Commit]:
        """The first-parent commits that `git log ARGS` selects."""
        output = self.run("log", "--first-parent", "-z", "--format=%H%n%as%n%an%n%s", *args)
        rows = (entry.split("\n", 3) for entry in output.split("\0") if entry)
        return [
            Commit(sha=sha, date=date, author=author[:_LONGEST_AUTHOR], title=shorten(title, _LONGEST_TITLE))
            for sha, date, author, title in rows
        ]

    def describe(self, commit: str) -> Commit:
        """One commit's title, author and date."""
        return self.log("-1", commit, "--")[0]
