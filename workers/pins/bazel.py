"""Pins in WORKSPACE, .bzl and MODULE.bazel files, and in a module registry that the consumer keeps."""

import json
import posixpath
import re
from collections.abc import Iterator
from typing import TypeGuard

from workers.pins.archives import left_out, origin_of, patch_command, patching_of
from workers.pins.model import Pin
from workers.pins.starlark import WORKSPACE_FILES, BazelFiles, Call, Module
from workers.pins.urls import full_hash_in, is_hash, is_xla

_BZLMOD_FLAG = re.compile(r"--(no)?enable_bzlmod(?:=(\w+))?")
_FIRST_BZLMOD_VERSION = 7
_MOST_FILES_SEARCHED = 100


def rule_pins(files: BazelFiles, module: Module) -> Iterator[Pin]:
    """The pins in one Bazel file: rules that fetch XLA, and a `bazel_dep` on it that nothing overrides."""
    overridden = any(call.text("module_name") == "xla" and origin_of(call).revision for call in module.calls)
    for call in module.calls:
        name = call.text("module_name") or call.text("name")
        origin = origin_of(call)
        if origin.revision and is_xla(name, origin.url):
            yield from _rule_pin(files, module, call, origin.revision, origin.url)
        elif call.function == "bazel_dep" and name == "xla" and not overridden:
            overridden = True
            yield from _registry_pin(files, module, call.text("version"))


def uses_modules(files: BazelFiles, path: str) -> bool:
    """Whether a plain `bazel build` in the workspace of `path` reads MODULE.bazel."""
    root = files.root(path)
    bazelrc = files.snapshot.text(posixpath.join(root, ".bazelrc"))
    lines = (line.partition("#")[0].split() for line in bazelrc.split("\n"))
    words = [word for line in lines if line and line[0] in ("common", "build", "always") for word in line]
    if flags := list(filter(None, map(_BZLMOD_FLAG.fullmatch, words))):
        return not flags[-1][1] and flags[-1][2] not in ("false", "no", "0")
    major = re.match(r"\d{1,3}", files.snapshot.text(posixpath.join(root, ".bazelversion")))
    has_workspace = any(files.snapshot.is_file(posixpath.join(root, name)) for name in WORKSPACE_FILES)
    return not (has_workspace and major and int(major[0]) < _FIRST_BZLMOD_VERSION)


def _rule_pin(files: BazelFiles, module: Module, call: Call, revision: str, url: str | None) -> Iterator[Pin]:
    if is_hash(revision):
        # An archive's address may hold only the start of a hash that the file gives in full.
        full = (value for value in module.variables.values() if value.startswith(revision) and is_hash(value))
        revision = max([revision, *full], key=len)
    holder = holder_of(files, module, revision)
    pin = Pin(
        commit=revision,
        file=holder,
        format="module" if "module_name" in call.arguments else "workspace",
        url=url,
        literals=(revision, call.text("sha256"), call.text("integrity"), call.text("shallow_since")),
        files=(holder, holder_of(files, module, call.text("sha256") or call.text("integrity") or revision)),
        notes=tuple(left_out(call, module.path)),
        **dict(patching_of(call, lambda label: files.resolve(label, module.path))),
    )
    yield pin
    unpacked = full_hash_in(call.text("strip_prefix"))
    if unpacked and is_hash(revision) and not unpacked.startswith(revision):
        yield pin.but(commit=unpacked, literals=(unpacked,))


def holder_of(files: BazelFiles, module: Module, literal: str) -> str:
    """The file in which a hash is written: the one that an update edits."""
    paths = [module.path]
    for path in paths:
        if files.holds(path, literal):
            return path
        if len(paths) < _MOST_FILES_SEARCHED:
            paths += [source for source in files.module(path).sources if source not in paths[:_MOST_FILES_SEARCHED]]
    return module.path


def _registry_pin(files: BazelFiles, module: Module, version: str) -> Iterator[Pin]:
    suffix = f"/modules/xla/{version}/source.json"
    path = next((path for path in files.snapshot.entries if f"/{path}".endswith(suffix)), None)
    if path is None:
        if is_hash(short := version.rpartition("-")[2]) and "-" in version:
            note = f"Version {version} comes from a registry outside the repository, whose patches are not applied."
            yield Pin(commit=short.lower(), file=module.path, format="module", literals=(version,), notes=(note,))
        return
    source = _json_object(files.snapshot.text(path))
    call = Call("source", {key: value for key, value in source.items() if _is_plain(value)})
    origin = origin_of(call)
    listed = source.get("patches")
    names = [name for name in listed if name.isprintable()] if isinstance(listed, dict) else []
    folder = posixpath.dirname(path)
    if origin.revision:
        yield Pin(
            commit=origin.revision,
            file=path,
            format="module",
            url=origin.url,
            patches=tuple(f"{folder}/patches/{name}" for name in names),
            patch_args=patch_command(call)[1],
            files=(path, module.path),
            literals=(version, origin.revision, call.text("integrity")),
            notes=(f"The overlay files of {path} are not applied.",) if source.get("overlay") else (),
        )


def _is_plain(value: object) -> TypeGuard[str | int]:
    return isinstance(value, int) or (isinstance(value, str) and value.isprintable())


def _json_object(text: str) -> dict[str, object]:
    try:
        parsed = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return parsed if isinstance(parsed, dict) else {}
