"""Read what a release said about itself, and what XLA dumped while it ran the test."""

import json
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

from workers.config.model import digest
from workers.system.folders import read_untrusted_tail, remove_tree
from workers.trial import Survey

_FILE_BYTES, _MOST_MODULES, _MOST_NAMES, _OPENING = 8 << 20, 500, 1000, 40
# The last `.after_` is the one that counts, since a pipeline's own name can hold another.
_PASS_DUMP = re.compile(r"(module_\d+)\..*\.after_([\w-]{1,100})\.before_([\w-]{1,100})\.txt")
_FINAL_DUMP = re.compile(r"(module_\d+)\..*?([a-z]*)_?after_optimizations\.txt")
# XLA lists its flags as the text of a failed check, which ends after about so many bytes.
_CUT_AT = 14_000
_NO_PASS = ("pipeline-start", "pipeline-end")
_INSTRUCTION = re.compile(r"^\s+(?:ROOT )?\S+ = (\([^=\n]*?\)|\S+) ([a-z][a-z-]*)\((.*)", re.MULTILINE)
_CALL_TARGET = re.compile(r'custom_call_target="([^"]*)"')
# How values are passed around changes with every release of a front end, and means nothing.
_PLUMBING = {"parameter", "constant", "tuple", "get-tuple-element", "call"}
_LISTED_FLAG = re.compile(r'^\s+--(xla_\w+)="?([\w,.+-]*)"?\s+(?:bool|int\d+|string)\t(.*)', re.MULTILINE)


def clear_dumps(report: Path) -> None:
    for path in report.glob("module_*"):
        remove_tree(path)


def read_survey(report: Path) -> Survey:
    """All of it was written by the code under trial, so any of it may be missing or wrong."""
    names = sorted(path.name for path in report.glob("module_*"))
    inputs = [name for name in names if name.endswith(".before_optimizations.txt")][:_MOST_MODULES]
    modules = [_instructions(read_untrusted_tail(report, name, _FILE_BYTES)) for name in inputs]
    finished = {found[1]: found[2] for found in map(_FINAL_DUMP.fullmatch, names) if found}
    steps = [found.groups() for found in map(_PASS_DUMP.fullmatch, names) if found]
    # Where a compile stopped, the pass that was to come next may be the one that stopped it.
    pending = {module: following for module, _, following in steps if module not in finished}
    passes = dict.fromkeys([*pending.values(), *(changed for _, changed, _ in steps)])
    backend, settings, unread = _settings(report)
    listing = read_untrusted_tail(report, "flags.txt", _FILE_BYTES)
    listed = _LISTED_FLAG.findall(listing)[:_MOST_NAMES]
    flags = {name: value for name, value, _ in listed}
    backends = set(finished.values())
    return Survey(
        backend="gpu" if "gpu" in backends else "cpu" if "cpu" in backends else backend,
        passes=tuple(name for name in passes if name not in _NO_PASS)[:_MOST_NAMES],
        opcodes=tuple(sorted({opcode for module in modules for _, opcode, _ in module}))[:_MOST_NAMES],
        modules=tuple(sorted({digest(sorted(Counter(module).items()))[:12] for module in modules})),
        flags=flags,
        idle_flags=tuple(name for name, _, text in listed if _is_idle(text, flags)),
        settings=settings,
        unread_settings=unread,
        flags_cut_short=_CUT_AT <= len(listing) < 2 * _CUT_AT,
    )


def _is_idle(description: str, flags: dict[str, str]) -> bool:
    needed = re.match(r"When (\w+) is true", description)
    return "deprecated" in description[:_OPENING].lower() or bool(needed and flags.get(needed[1]) == "false")


def _instructions(module: str) -> list[tuple[str, str, str]]:
    """Each instruction's shape, opcode and call target: what stays the same when only names and metadata change."""
    return [
        (shape, opcode[:50], "".join(_CALL_TARGET.findall(rest)))
        for shape, opcode, rest in _INSTRUCTION.findall(re.sub(r"/\*index=\d+\*/", "", module))
        if opcode not in _PLUMBING
    ]


def _settings(report: Path) -> tuple[str | None, dict[str, str], tuple[str, ...]]:
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        said = json.loads(read_untrusted_tail(report, "settings.json", _FILE_BYTES))
        pairs = list(said["settings"].items())[:_MOST_NAMES]
        plain = {
            name: value
            for name, value in pairs
            if re.fullmatch(r"jax_\w{1,100}", name, re.ASCII) and re.fullmatch(r"[\w,.+-]{0,100}", value)
        }
        unread = tuple(name for name in plain if name in said.get("unread", ()))
        return said["backend"] if said["backend"] in ("cpu", "gpu", "tpu") else None, plain, unread
    return None, {}, ()
