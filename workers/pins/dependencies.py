"""The pins of XLA's own dependencies, and which dependency a path in a log belongs to."""

import re
from collections.abc import Container, Iterator

from workers.git.repository import Repository
from workers.git.snapshot import Snapshot
from workers.pins.archives import origin_of
from workers.pins.model import DependencyPin
from workers.pins.starlark import BazelFiles, Module
from workers.pins.urls import as_revision

# In the order in which WORKSPACE runs them: the first definition of a repository is the one that counts.
_ROOT_FILES = ("WORKSPACE", *(f"workspace{number}.bzl" for number in (4, 3, 2, 1, 0)))
_OWN_FILE = re.compile(r"third_party/([^/]+)/workspace\.bzl")
_EXTERNAL = re.compile(r"(?:^|/)external/([^/]+)/|^@@?([^/]+)//")
_ALIASES = {"llvm-project": "llvm", "llvm-raw": "llvm", "abseil-cpp": "absl", "eigen3": "eigen"}
_NOT_DEPENDENCIES = ("xla", "local_xla", "tsl", "local_tsl", "bazel_tools")


def dependency_pins(
    repository: Repository, commit: str, only: Container[str] | None = None
) -> dict[str, DependencyPin]:
    """XLA's own pins at a commit, or those in `only` some files, by the dependency's name."""
    files = BazelFiles(Snapshot(repository, commit, ("third_party", *_ROOT_FILES)))
    folders = {path: match[1] for path in files.snapshot.entries if (match := _OWN_FILE.fullmatch(path))}
    files.snapshot.fetch(paths := [path for path in (*folders, *_ROOT_FILES) if only is None or path in only])
    pins: dict[str, DependencyPin] = {}
    for path in paths:
        for name, pin in _pins_in(files.module(path), folders.get(path, "")):
            if name:
                pins.setdefault(_canonical(name), pin)
    return pins


def dependency_of(path: str) -> str | None:
    """The dependency that a path or label in a log lies in, or None for XLA's own and Bazel's."""
    matches = _EXTERNAL.findall(path.replace("\\", "/"))
    if not matches:
        return None
    # Bzlmod writes MODULE~VERSION, or MODULE~VERSION~EXTENSION~REPOSITORY; Bazel 8 has + for ~.
    parts = re.split(r"[~+]", "".join(matches[-1]))
    name = _canonical(parts[-1] if len(parts) > 2 else parts[0])
    return None if not name or name in _NOT_DEPENDENCIES or name.startswith("local_config_") else name


def _pins_in(module: Module, folder: str) -> Iterator[tuple[str, DependencyPin]]:
    found = False
    for call in module.calls:
        url, revision = origin_of(call)
        if revision:
            found = True
            yield call.text("name") or folder, DependencyPin(revision=revision, url=url, file=module.path)
    if not found and (revision := as_revision(module.variables.get(f"{folder.upper()}_COMMIT", ""))):
        yield folder, DependencyPin(revision=revision, file=module.path)


def _canonical(repository_name: str) -> str:
    name = repository_name.lower().removeprefix("com_google_").removesuffix("_archive")
    return _ALIASES.get(name, name)
