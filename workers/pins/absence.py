"""Say why no pin was found, and what to do."""

from workers.git.snapshot import MIB, PIN_FILE_BYTES, Snapshot
from workers.pins.archives import origin_of
from workers.pins.model import NoPinError
from workers.pins.starlark import BazelFiles, Module

_CARRIERS = {
    "jax": "JAX",
    "jax_commit": "JAX",
    "enzyme_ad": "Enzyme-JAX",
    "enzymexla_commit": "Enzyme-JAX",
    "org_tensorflow": "TensorFlow",
}
_LOOKED = "WORKSPACE, MODULE.bazel and .bzl files, Makefiles, env files, scripts, submodules and workflows"
_BY_RULE = "set `pin.file` and `pin.pattern` in the config"


def is_xla_itself(snapshot: Snapshot) -> bool:
    """Whether the repository is XLA, and so has no pin of it."""
    return all(path in snapshot.entries for path in ("xla/service", "workspace2.bzl"))


def no_pin(files: BazelFiles, modules: list[Module]) -> NoPinError:
    """The error for a repository without a pin, with the likeliest cause."""
    return NoPinError(f"No XLA pin in {files.snapshot.place} (looked in {_LOOKED}){_explain(files, modules)}.")


def _explain(files: BazelFiles, modules: list[Module]) -> str:
    if is_xla_itself(files.snapshot):
        return ": this is XLA itself; name a project that pins it"
    if files.unreadable:
        return f": {files.unreadable[0]} is not valid Starlark; correct it"
    if files.snapshot.oversized:
        return f": {min(files.snapshot.oversized)} is past the limit of {PIN_FILE_BYTES // MIB} MiB; split it"
    for module in modules:
        fetched = [call.text("module_name") or call.text("name") for call in module.calls if origin_of(call).revision]
        if name := next((name.lower() for name in (*fetched, *module.variables) if name.lower() in _CARRIERS), None):
            carrier = _CARRIERS[name]
            return f": {module.path} pins {carrier}, in which none was found; use a later commit"
    for module in modules:
        if any("xla" in (call.text("name"), call.text("module_name")) for call in module.calls):
            return f": the rule for XLA in {module.path} names no fixed commit; {_BY_RULE}"
    return f"; if it comes with another project, name that with --via or `via`; or else {_BY_RULE}"
