"""XLA's flags with their defaults, as a release's own source sets them."""

import re
from collections import defaultdict

from bot.history.sources import Sources
from bot.record.releases import ReleaseSource
from workers.patches import PatchRejected, apply_patches, touched_paths

_FILE = "xla/debug_options_flags.cc"
# Comments, and what is compiled only for some machines.
_LEFT_OUT = re.compile(r"//[^\n]*|^#if.*?^#(?:else|endif)", re.MULTILINE | re.DOTALL)
# Only plain values: one that the code computes cannot be given back as a flag.
_DEFAULT = re.compile(
    r'\bopts\.(set|add)_(\w+)\(\s*(?:(?:\w+::)*(true|false|-?\d+|[A-Z][A-Z0-9_]+)|"([\w,.+-]*)")\s*\);'
)


def flag_defaults(sources: Sources, release: ReleaseSource) -> dict[str, str]:
    """A list's items are joined by commas, with one at the end to mark it as a list."""
    text = _LEFT_OUT.sub("", _patched_file(sources, release).decode(errors="replace"))
    plain, lists = {}, defaultdict(set)
    for verb, name, word, quoted in _DEFAULT.findall(text):
        if f'"{name}"' not in text:
            # An option that no flag sets.
            continue
        if verb == "add":
            lists[name].add(word or quoted)
        else:
            plain[name] = word or quoted
    return plain | {name: ",".join(sorted(items)) + "," for name, items in lists.items()}


def _patched_file(sources: Sources, release: ReleaseSource) -> bytes:
    """A release may patch a default back."""
    xla = sources.open(sources.request.settings.upstream, release.xla)
    commit = xla.resolve(release.xla, "The release's XLA pin")
    patches = [patch for key in release.patches if _FILE in touched_paths(patch := sources.history.patches[key])]
    try:
        patched = apply_patches(xla, commit, patches).get(_FILE)
    except PatchRejected:
        patched = None
    return patched.content if patched else xla.read(commit, _FILE) or b""
