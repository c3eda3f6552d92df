"""Find every copy of a consumer's XLA pin, and choose the one that its build uses."""

import contextlib
import itertools
import posixpath
import re
from collections.abc import Iterator

from workers.config.errors import UserError
from workers.config.settings import PinRule
from workers.git.repository import Repository
from workers.git.snapshot import MIB, Snapshot
from workers.pins.absence import no_pin
from workers.pins.bazel import rule_pins, uses_modules
from workers.pins.model import NoPinError, Pin, PinCopy
from workers.pins.scripts import with_script_patches
from workers.pins.starlark import BazelFiles, Module, is_starlark
from workers.pins.submodules import submodule_pins
from workers.pins.urls import as_revision, is_hash
from workers.pins.variables import assignments, is_variable_file, variable_pins, workflow_texts, workflow_variables

MOST_COPIES = 32
PARSED_BYTES = 8 * MIB
_FORMATS = ("module", "workspace", "submodule", "variable")
_SIDE_FOLDERS = {"docs", "example", "examples", "test", "testdata", "tests"}
_WORTH_PARSING = re.compile(r"xla|jax|org_tensorflow", re.IGNORECASE)


def find_pin(repository: Repository, commit: str, rule: PinRule | None = None) -> Pin:
    """The XLA pin of a consumer's commit. Raises `NoPinError` if it has none."""
    return pin_in(Snapshot(repository, commit), rule)


def pin_in(snapshot: Snapshot, rule: PinRule | None = None) -> Pin:
    """Like `find_pin`, for a snapshot that is already open."""
    return _configured(snapshot, rule) if rule else _detected(snapshot)


def pin_if_any(snapshot: Snapshot, rule: PinRule | None = None) -> Pin | None:
    """Like `pin_in`, where it is no error to have none."""
    with contextlib.suppress(NoPinError):
        return pin_in(snapshot, rule)
    return None


def _detected(snapshot: Snapshot, preferred: str = "") -> Pin:
    files = BazelFiles(snapshot)
    paths = _candidates(snapshot)
    modules = [files.module(path) for path in paths if is_starlark(path)]
    copies = list(itertools.islice(_copies(files, modules, paths), MOST_COPIES + 1))
    copies = copies or list(itertools.islice(_workflow_copies(snapshot), MOST_COPIES + 1))
    if not copies:
        raise no_pin(files, modules)
    if len(copies) > MOST_COPIES:
        raise UserError(f"{snapshot.place} has more than {MOST_COPIES} XLA pins; choose one with `pin` in the config.")
    chosen = min(copies, key=lambda copy: (not _agree(copy.commit, preferred), _rank(files, copy)))
    if chosen.format == "variable" and not is_starlark(chosen.file):
        chosen = with_script_patches(snapshot, chosen)
    unread = tuple(f"{path} is not valid Starlark, so a pin in it would be missed." for path in files.unreadable)
    return _merged(chosen, copies).but(notes=chosen.notes + unread)


def _candidates(snapshot: Snapshot) -> list[str]:
    paths = [path for path in snapshot.entries if is_starlark(path) or is_variable_file(path)]
    snapshot.fetch([*paths, ".bazelrc", ".bazelversion"])
    # A huge generated file elsewhere is passed over. Where the pin is likely to be, reading it is refused.
    paths = [path for path in paths if path not in snapshot.oversized or "/" not in path or "xla" in path.lower()]
    paths = [path for path in paths if _WORTH_PARSING.search(snapshot.text(path))]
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
            values = files.module(path).variables if is_starlark(path) else assignments(files.snapshot.text(path))
            yield from variable_pins(path, values)


def _workflow_copies(snapshot: Snapshot) -> Iterator[Pin]:
    for path, text in workflow_texts(snapshot).items():
        # In a workflow, "XLA" as often means pytorch/xla.
        if "openxla/xla" in text:
            yield from variable_pins(path, workflow_variables(text))


def _rank(files: BazelFiles, pin: Pin) -> tuple[bool, bool, int, int]:
    """Sorts the copy that the build uses first: outside tests and examples, surely read by Bazel, then outermost."""
    on_the_side = not _SIDE_FOLDERS.isdisjoint(pin.file.split("/")[:-1])
    unread = pin.format == "module" and not uses_modules(files, pin.file)
    folder = posixpath.dirname(pin.file) if pin.format == "variable" else files.root(pin.file)
    depth = len(folder.split("/")) if folder else 0
    return on_the_side, unread or pin.format == "variable", depth, _FORMATS.index(pin.format)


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
    with contextlib.suppress(UserError):
        known = _detected(snapshot, revision)
        if _agree(known.commit, revision):
            return known.but(file=path, files=tuple(dict.fromkeys((path, *known.files))))
    return with_script_patches(snapshot, pin)
