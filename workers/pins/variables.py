"""Pins that are plain variables: in Makefiles, env files, scripts, workflows, and Bazel files with no rule for XLA."""

import posixpath
import re
from collections.abc import Iterator, Mapping

from workers.git.snapshot import Snapshot
from workers.pins.model import Pin
from workers.pins.urls import as_revision, full_hash_in, is_hash, is_xla, repository_url

_ASSIGNMENT = re.compile(r"(?:(?:export|override|readonly|local)[ \t]+)?(\w+)[ \t]*(\?=|:{0,2}=)(.*)")
_SHELL_DEFAULT = re.compile(r"\$\{\w+:?[-=]([^}]*)\}")
_XLA_WORDS = {"XLA", "OPENXLA"}
_PLAIN_WORDS = {"", "OPEN", "GIT", "PINNED", "DEFAULT", "UPSTREAM", "SOURCE", *_XLA_WORDS}
_REVISION_WORDS = {"COMMIT", "REV", "REVISION", "HASH", "SHA", "SHA1", "REF", "PIN", "ID", "TAG", "VERSION"}
_URL_WORDS = {"REPO", "REPOSITORY", "URL", "REMOTE"}
_CHECKSUM_WORDS = {"SHA256", "INTEGRITY", "CHECKSUM"}


def is_variable_file(path: str) -> bool:
    """Whether it is a Makefile or an env file."""
    name = posixpath.basename(path)
    return name in ("Makefile", "makefile", "GNUmakefile") or name.endswith((".mk", ".env"))


def is_workflow(path: str) -> bool:
    """Whether it is a workflow of GitHub Actions."""
    return posixpath.dirname(path) == ".github/workflows" and path.endswith((".yml", ".yaml"))


def workflow_texts(snapshot: Snapshot) -> dict[str, str]:
    """The text of each workflow without its comments, by path."""
    paths = list(filter(is_workflow, snapshot.entries))
    snapshot.fetch(paths)
    return {path: re.sub(r"#.*", "", snapshot.text(path)) for path in paths if path not in snapshot.oversized}


def assignments(text: str) -> dict[str, str]:
    """The variables that a Makefile or an env file sets."""
    values: dict[str, str] = {}
    for line in text.replace("\\\n", " ").split("\n"):
        match = _ASSIGNMENT.fullmatch(line.partition("#")[0].strip())
        if match and not (match[2] == "?=" and match[1] in values):
            value = match[3].strip().strip("\"'")
            values[match[1]] = default[1] if (default := _SHELL_DEFAULT.fullmatch(value)) else value
    return values


def workflow_variables(text: str) -> dict[str, str]:
    """The keys whose value, or whose default in `${{ input || 'default' }}`, is a full hash."""
    rows = (line.strip().partition(":") for line in text.split("\n"))
    return {key: commit for key, _, value in rows if (commit := full_hash_in(value))}


def named_file_pins(snapshot: Snapshot) -> Iterator[Pin]:
    """Files that hold a hash and nothing else, and are named like a variable: `XLA_COMMIT_HASH.txt`, `.xla-commit`."""
    for path in snapshot.entries:
        name = re.sub(r"[.-]", "_", posixpath.basename(path).removesuffix(".txt"))
        if snapshot.is_file(path) and any(_named({name: ""}, _REVISION_WORDS)):
            yield from variable_pins(path, {name: re.sub(r"#.*", "", snapshot.text(path)).strip()})


def script_pins(snapshot: Snapshot) -> Iterator[Pin]:
    paths = [path for path in snapshot.entries if path.endswith((".sh", ".bash"))]
    snapshot.fetch(paths)
    for path in paths:
        # In a script, "XLA" as often means pytorch/xla.
        if path not in snapshot.oversized and "pytorch/xla" not in (text := snapshot.text(path)):
            yield from variable_pins(path, assignments(text))


def variable_pins(path: str, variables: Mapping[str, str]) -> Iterator[Pin]:
    """A pin for each variable whose name says that it holds XLA's revision."""
    url = next((repository_url(value) for _, value in _named(variables, _URL_WORDS)), None)
    checksums = [value for _, value in _named(variables, _CHECKSUM_WORDS)]
    if not is_xla("xla", url):
        return
    for name, value in _named(variables, _REVISION_WORDS):
        # XLA_VERSION is as often a date or a release number, so only a name that says "tag" may hold one.
        is_commit = is_hash(value) and (len(value) == 40 or not value.isdigit())
        if (is_commit or "TAG" in name.upper()) and (revision := as_revision(value)):
            yield Pin(commit=revision, file=path, format="variable", url=url, literals=(value, *checksums))


def _named(variables: Mapping[str, str], meanings: set[str]) -> Iterator[tuple[str, str]]:
    """The variables whose names say XLA, one of `meanings`, and nothing foreign, unlike ROCM_XLA_COMMIT."""
    for name, value in variables.items():
        words = set(name.upper().split("_"))
        if words & _XLA_WORDS and words & meanings and words <= _PLAIN_WORDS | meanings:
            yield name, value
