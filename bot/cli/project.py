"""The project whose tests are run: its files as they are now, what its tests need, and its two ends."""

import re
import tomllib
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from bot.cli.installed import environment_in_use
from bot.history.locks import read_lock
from bot.record.releases import End, Project
from workers.config.errors import UserError
from workers.config.loading import decoded, read_text
from workers.config.model import digest
from workers.git.repository import ISOLATED, Repository
from workers.system.locks import locked
from workers.trial import Installation, Source

_FOR_TESTS = ("test", "tests", "testing")
_REQUIREMENTS = ("requirements-test.txt", "test-requirements.txt", "requirements/test.txt", "requirements/tests.txt")
_LOCKS = ("uv.lock", "poetry.lock", "pylock.toml")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_RECORDED_COMMIT = re.compile(r"^# commit ([0-9a-f]{40})", re.MULTILINE)
# With a fixed author and time, the same files give the same commit, so that a run can be resumed.
_WHO = {"NAME": "xla-bisect", "EMAIL": "", "DATE": "2000-01-01T00:00:00Z"}
_FIXED = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in _WHO.items()}


def read_project(folder: Path, state: Path) -> Project:
    """Its files, less those that git ignores, become a commit in a repository of ours. The user's is only read."""
    folder = folder.expanduser().resolve()
    if not folder.is_dir():
        raise UserError(f"--project {folder} is no folder; check the path.")
    ours = Repository(state / "projects" / f"{digest(str(folder))[:16]}.git", str(folder), ISOLATED | _FIXED)
    with locked(ours.git_dir.with_suffix(".lock")):
        ours.create()
        head = _borrow_history(ours, folder)
        working = ours.with_env(GIT_WORK_TREE=str(folder))
        working.run("read-tree", head or "--empty")
        excluded = [f"/{state.relative_to(folder)}"] if state.is_relative_to(folder) else []
        (ours.git_dir / "info").mkdir(exist_ok=True)
        theirs = folder / ".git/info/exclude"
        lines = ["__pycache__", ".venv", *excluded, theirs.read_text() if theirs.is_file() else ""]
        (ours.git_dir / "info/exclude").write_text("\n".join(lines))
        working.run("add", "--all")
        tree = working.run("write-tree")
        is_unchanged = head and ours.run("rev-parse", f"{head}^{{tree}}") == tree
        parents = ["-p", head] if head else []
        commit = head if head and is_unchanged else ours.run("commit-tree", *parents, "-m", "Uncommitted changes", tree)
        ours.run("update-ref", "refs/xla-bisect/files", commit)
    extras, requirements = _needs_of_tests(folder)
    return Project(
        name=folder.name, source=Source(url=str(ours.git_dir), commit=commit), extras=extras, requirements=requirements
    )


def _borrow_history(ours: Repository, folder: Path) -> str | None:
    """The project's HEAD, if the folder is the top of a repository."""
    if not (folder / ".git").exists():
        return None
    theirs = Repository.open(folder)
    (ours.git_dir / "objects/info/alternates").write_text("".join(f"{each}\n" for each in theirs.object_folders()))
    (ours.git_dir / "shallow").write_text(theirs.shallow_roots()) if theirs.shallow_roots() else None
    (ours.git_dir / "packed-refs").write_text(theirs.run("for-each-ref", "--format=%(objectname) %(refname)") + "\n")
    if head := theirs.find("HEAD"):
        (ours.git_dir / "HEAD").write_text(f"{head}\n")
    else:
        (ours.git_dir / "packed-refs").unlink()
    return head


def _needs_of_tests(folder: Path) -> tuple[tuple[str, ...] | None, tuple[str, ...]]:
    """The extras to install the project with, or None if it is no package; and what else its tests require."""
    settings: dict[str, Any] = {}
    if (path := folder / "pyproject.toml").is_file():
        try:
            settings = tomllib.loads(read_text(path, f"the project's {path.name}"))
        except tomllib.TOMLDecodeError as error:
            raise UserError(f"{path} is not valid TOML ({error}); correct it.") from None
    groups, declared = settings.get("dependency-groups", {}), settings.get("project", {})
    offered = {*groups, *declared.get("optional-dependencies", ())}
    names = _FOR_TESTS if offered & set(_FOR_TESTS) or "dev" not in offered else ("dev",)
    requirements = [each for name in names for each in _group(groups, name)]
    is_package = "build-system" in settings or "poetry" in settings.get("tool", {}) or (folder / "setup.py").is_file()
    files: tuple[str, ...] = _REQUIREMENTS
    if not is_package:
        optional = declared.get("optional-dependencies", {})
        requirements += [
            *declared.get("dependencies", ()),
            *(each for name in names for each in optional.get(name, ())),
        ]
        files += ("requirements.txt",)
    for path in (folder / name for name in files if (folder / name).is_file()):
        lines = (
            re.split(r"(?:^|\s)(?:#|--hash)", line)[0].strip(" \\") for line in read_text(path, path.name).splitlines()
        )
        requirements += (line for line in lines if line[:1].isalnum())
    return names if is_package else None, tuple(requirements)


def _group(groups: dict[str, list[Any]], name: str, outer: tuple[str, ...] = ()) -> list[str]:
    found: list[str] = []
    for entry in groups.get(name, ()) if name not in outer else ():
        found += [entry] if isinstance(entry, str) else _group(groups, entry.get("include-group", ""), (*outer, name))
    return found


def read_end(text: str | None, role: str, project: Project | None) -> End:
    """A lock or freeze file, a date, or a revision of the project. None is the environment in use."""
    if text is None:
        return _end("the environment in use", *environment_in_use(), project)
    if Path(text).is_file():
        content = read_text(Path(text), f"the {role} end {text}")
        installation, left_out = read_lock(text, content)
        if project and (recorded := _RECORDED_COMMIT.search(content)):
            installation = installation.but(project=Repository(Path(project.source.url)).find(recorded[1]))
        # With no project to say what is needed, all that the file lists is installed.
        return _end(Path(text).name, installation.but(whole=installation.whole or not project), left_out, project)
    if _DATE.fullmatch(text):
        with suppress(ValueError):
            return End(name=text, installation=Installation(before=date.fromisoformat(text).isoformat()))
    repository = Repository(Path(project.source.url)) if project else None
    if not (repository and (commit := repository.find(text))):
        kinds = "a lock or freeze file, a date like 2025-05-21, or a revision of the project"
        raise UserError(f"The {role} end {text!r} is no file, date or revision; give {kinds}.")
    for name in _LOCKS:
        if lock := repository.read(commit, name):
            installation, left_out = read_lock(name, decoded(lock, name))
            return _end(text, installation.but(project=commit), left_out, project)
    return End(name=text, installation=Installation(before=repository.describe(commit).date, project=commit))


def _end(name: str, installation: Installation, left_out: list[str], project: Project | None) -> End:
    """The project is installed from its files, so an entry for it is neither pinned nor missed."""
    own = _own_name(project)
    packages = tuple(entry for entry in installation.packages if entry[0] != own)
    missed = tuple(each for each in left_out if re.fullmatch(r"\w[\w.-]*", each) and canonicalize_name(each) != own)
    return End(name=name, installation=installation.but(packages=packages), left_out=missed)


def _own_name(project: Project | None) -> str | None:
    if project is None:
        return None
    settings = Repository(Path(project.source.url)).read(project.source.commit, "pyproject.toml") or b""
    named = re.search(rb"""^name *= *["']([\w.-]+)""", settings, re.MULTILINE)
    return canonicalize_name(named[1].decode() if named else project.name)
