"""Find every copy of a consumer's XLA pin, and choose the one that its build uses."""

import contextlib
import itertools
import posixpath
import re
from collections.abc import Iterator

from workers.config.errors import UserError
from workers.config.settings import PinRule
from workers.git.errors import skipping_unreadable
from workers.git.repository import Repository
from workers.git.snapshot import MIB, Snapshot
from workers.pins.absence import no_pin
from workers.pins.bazel import rule_pins, uses_modules
from workers.pins.carriers import fetched_projects, named_projects, seen_from_outside
from workers.pins.model import NoPinError, Pin, PinCopy
from workers.pins.projects import Projects, name_of
from workers.pins.scripts import with_script_patches
from workers.pins.starlark import WORKSPACE_FILES, BazelFiles, Module, is_starlark
from workers.pins.submodules import submodule_pins
from workers.pins.through import pin_through
from workers.pins.urls import as_revision, is_hash
from workers.pins.variables import (
    assignments,
    is_variable_file,
    named_file_pins,
    script_pins,
    variable_pins,
    workflow_texts,
    workflow_variables,
)

MOST_COPIES = 32
PARSED_BYTES = 8 * MIB
_FORMATS = ("module", "workspace", "submodule", "variable")
_SIDE_FOLDERS = {"docs", "example", "examples", "test", "testdata", "tests"}
_WORTH_PARSING = ("xla", "jax", "org_tensorflow")


def find_pin(repository: Repository, commit: str, rule: PinRule | None = None, projects: Projects | None = None) -> Pin:
    """The XLA pin of a consumer's commit, also through other `projects`. Raises `NoPinError` if it has none."""
    return pin_in(Snapshot(repository, commit), rule, projects)


def pin_in(snapshot: Snapshot, rule: PinRule | None = None, projects: Projects | None = None) -> Pin:
    """Like `find_pin`, for a snapshot that is already open."""
    return _configured(snapshot, rule) if rule else _detected(snapshot, projects)


def pin_if_any(snapshot: Snapshot, rule: PinRule | None = None, projects: Projects | None = None) -> Pin | None:
    """Like `pin_in`, where it is no error to have none."""
    with contextlib.suppress(NoPinError):
        return pin_in(snapshot, rule, projects)
    return None


def _detected(snapshot: Snapshot, projects: Projects | None, preferred: str = "", outer: tuple[str, ...] = ()) -> Pin:
    """`outer` names the projects that led here."""
    files = BazelFiles(snapshot)
    paths = _candidates(snapshot, projects)
    modules = [files.module(path) for path in paths if is_starlark(path)]
    copies = list(itertools.islice(_copies(files, modules, paths), MOST_COPIES + 1))
    is_module = any(copy.format == "module" and uses_modules(files, copy.file) for copy in copies)
    if projects and not is_module and (followed := _by_workspace(files, modules, copies, projects)):
        return followed
    copies = copies or list(itertools.islice(_loose_copies(snapshot), MOST_COPIES + 1))
    if not copies:
        if projects and (carried := _carried(files, paths, projects, outer)):
            return carried
        raise no_pin(files, modules)
    if len(copies) > MOST_COPIES:
        raise UserError(f"{snapshot.place} has more than {MOST_COPIES} XLA pins; choose one with `pin` in the config.")
    chosen = min(copies, key=lambda copy: (not _agree(copy.commit, preferred), _rank(files, copy)))
    if chosen.format == "variable" and not is_starlark(chosen.file):
        chosen = with_script_patches(snapshot, chosen)
    unread = tuple(f"{path} is not valid Starlark, so a pin in it would be missed." for path in files.unreadable)
    return _merged(chosen, copies).but(notes=chosen.notes + unread)


def _by_workspace(files: BazelFiles, modules: list[Module], copies: list[Pin], projects: Projects) -> Pin | None:
    """The pin of the outermost workspace that fetches another project, unless one further out has its own."""
    roots = {files.root(module.path) for module in modules if any(fetched_projects(files, module, projects))}
    for root in sorted(roots, key=lambda root: (root.count("/"), root)):
        for path in (posixpath.join(root, name) for name in WORKSPACE_FILES):
            place = _rank(files, Pin(commit="", file=path))[:3]
            outranked = any(_rank(files, copy)[:3] < place for copy in copies)
            if files.snapshot.is_file(path) and not outranked and (pin := pin_through(files, path, projects)):
                return pin
    return None


def _carried(files: BazelFiles, paths: list[str], projects: Projects, outer: tuple[str, ...]) -> Pin | None:
    """The pin of the first pinned project that has one."""
    links = [
        link for path in paths if is_starlark(path) for link in fetched_projects(files, files.module(path), projects)
    ]
    links += [link for path in paths for link in named_projects(path, _variables(files, path), projects)]
    for link in links[:MOST_COPIES]:
        if link.name not in outer and not _is_on_the_side(link.file):
            snapshot = projects.snapshot(link.project, link.commit)
            with contextlib.suppress(NoPinError):
                inner = _detected(snapshot, projects, outer=(*outer, link.name))
                return seen_from_outside(inner, link, snapshot.commit)
    return None


def _candidates(snapshot: Snapshot, projects: Projects | None) -> list[str]:
    paths = [path for path in snapshot.entries if is_starlark(path) or is_variable_file(path)]
    snapshot.fetch([*paths, ".bazelrc", ".bazelversion"])
    # A huge generated file elsewhere is passed over. Where the pin is likely to be, reading it is refused.
    paths = [path for path in paths if path not in snapshot.oversized or "/" not in path or "xla" in path.lower()]
    words = re.compile(
        "|".join(map(re.escape, (*_WORTH_PARSING, *map(name_of, projects.via if projects else ())))), re.IGNORECASE
    )
    paths = [path for path in paths if words.search(snapshot.text(path))]
    if sum(len(snapshot.text(path)) for path in paths) > PARSED_BYTES:
        raise UserError(
            f"The build files of {snapshot.place} that mention XLA pass the limit of {PARSED_BYTES // MIB} MiB; "
            "name the pin with `pin` in the config."
        )
    return sorted(paths, key=lambda path: (path.count("/"), path))


def _copies(files: BazelFiles, modules: list[Module], paths: list[str]) -> Iterator[Pin]:
    ruled = set()
    for module in modules:
        for pin in rule_pins(files, module):
            ruled.add(pin.file)
            yield pin
    yield from submodule_pins(files.snapshot)
    for path in paths:
        if path not in ruled:
            yield from variable_pins(path, _variables(files, path))


def _variables(files: BazelFiles, path: str) -> dict[str, str]:
    return files.module(path).variables if is_starlark(path) else assignments(files.snapshot.text(path))


def _loose_copies(snapshot: Snapshot) -> Iterator[Pin]:
    """Places that count only where there is no other: a file named like a variable, a script, a workflow."""
    yield from named_file_pins(snapshot)
    yield from script_pins(snapshot)
    for path, text in workflow_texts(snapshot).items():
        # In a workflow, "XLA" as often means pytorch/xla.
        if "openxla/xla" in text:
            yield from variable_pins(path, workflow_variables(text))


def _rank(files: BazelFiles, pin: Pin) -> tuple[bool, bool, int, int]:
    """Sorts the copy that the build uses first: outside tests and examples, surely read by Bazel, then outermost."""
    unread = pin.format == "module" and not uses_modules(files, pin.file)
    folder = posixpath.dirname(pin.file) if pin.format == "variable" else files.root(pin.file)
    depth = len(folder.split("/")) if folder else 0
    return _is_on_the_side(pin.file), unread or pin.format == "variable", depth, _FORMATS.index(pin.format)


def _is_on_the_side(path: str) -> bool:
    return not _SIDE_FOLDERS.isdisjoint(path.split("/")[:-1])


def _merged(chosen: Pin, copies: list[Pin]) -> Pin:
    copies = [chosen, *copies]
    others = (PinCopy(file=copy.file, commit=copy.commit) for copy in copies if not _agree(copy.commit, chosen.commit))
    return chosen.but(
        files=tuple(dict.fromkeys(path for copy in copies for path in (copy.file, *copy.files))),
        literals=tuple(dict.fromkeys(literal for copy in copies for literal in copy.literals if literal)),
        disagreeing=tuple(dict.fromkeys(others)),
    )


def _agree(first: str, second: str) -> bool:
    shorter, longer = sorted((first, second), key=len)
    return first == second or (is_hash(shorter) and longer.startswith(shorter))


def _configured(snapshot: Snapshot, rule: PinRule) -> Pin:
    path = posixpath.normpath(rule.file)
    if not snapshot.is_file(path):
        raise NoPinError(f"No file {rule.file} in {snapshot.place}; correct `pin.file` in the config.")
    text = snapshot.text(path)
    code = "\n".join(line for line in text.split("\n") if not line.lstrip().startswith("#"))
    match = re.search(rule.pattern, code, re.MULTILINE) or re.search(rule.pattern, text, re.MULTILINE)
    revision = as_revision((match[1] or "").strip()) if match else None
    if not revision:
        raise NoPinError(f"`pin.pattern` finds no hash or tag in {path} of {snapshot.place}; correct it in the config.")
    pin = Pin(commit=revision, file=path, format="pattern", files=(path,), literals=(revision,))
    # A known format that names the same commit also tells the patches and the repository.
    with skipping_unreadable():
        known = _detected(snapshot, None, revision)
        if _agree(known.commit, revision):
            return known.but(file=path, files=tuple(dict.fromkeys((path, *known.files))))
    return with_script_patches(snapshot, pin)
