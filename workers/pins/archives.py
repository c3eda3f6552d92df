"""What one call of a repository rule fetches, and how it patches it."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from workers.pins.model import Patching
from workers.pins.starlark import Call
from workers.pins.urls import as_revision, full_hash_in, repository_url, split_archive

_STRIP = re.compile(r"-p\d+")
_MOST_URLS = 8


class ArchiveOrigin(NamedTuple):
    url: str | None
    revision: str | None


def origin_of(call: Call) -> ArchiveOrigin:
    """The repository and the revision that a rule fetches, as far as they can be told."""
    if "remote" in call.arguments:
        return ArchiveOrigin(repository_url(call.text("remote")), as_revision(call.text("commit") or call.text("tag")))
    urls = [url for url in (*call.items("urls"), *call.items("url"))[:_MOST_URLS] if url]
    archives = [archive for url in urls if (archive := split_archive(url))]
    if archives:
        # Mirrors come first by custom, and the forge itself last.
        url, revision = next((found for found in archives if "//github.com/" in (found[0] or "")), archives[-1])
        return ArchiveOrigin(url, as_revision(revision))
    hashes = (full_hash_in(text) for text in (call.text("commit"), *urls, call.text("strip_prefix")))
    return ArchiveOrigin(None, next(filter(None, hashes), None))


def patching_of(call: Call, path_of: Callable[[str], str]) -> Patching:
    tool, flags = patch_command(call)
    return Patching(
        patches=tuple(path_of(label) for label in patch_labels(call) if label),
        patch_tool=tool,
        patch_args=flags,
        patch_cmds=tuple(filter(None, call.scripts("patch_cmds"))),
    )


def left_out(call: Call, path: str) -> Iterator[str]:
    """Notes on what the rule does to its sources that a trial will not."""
    if None in patch_labels(call):
        yield f"Part of the patch list in {path} is computed, and is not applied."
    if None in call.scripts("patch_cmds"):
        yield f"Part of `patch_cmds` in {path} is computed, and is not applied."
    for key in ("remote_patches", "link_files", "build_file", "build_file_content"):
        if call.items(key):
            yield f"The rule's `{key}` in {path} is not applied."


def patch_labels(call: Call) -> list[str | None]:
    """The labels of a rule's patches, in order. None stands for one that is computed."""
    return [label for label in (*call.items("patches"), *call.items("patch_file")) if label != ""]


def patch_command(call: Call) -> tuple[str, tuple[str, ...]]:
    """The tool and the flags, chosen as Bazel's rules and `tf_http_archive` choose them."""
    if "patch_file" in call.arguments:
        return "bazel", ("-p1",)
    flags = [flag or "(computed)" for flag in call.items("patch_args")]
    tool = call.text("patch_tool").rpartition("/")[2]
    if tool == "git":
        return tool, tuple(flag for flag in flags if flag != "apply")
    strip = call.arguments.get("patch_strip")
    if isinstance(strip, int) and 0 < strip < 100:
        flags.insert(0, f"-p{strip:d}")
    flags = flags or ["-p0"]
    return tool or ("bazel" if all(map(_STRIP.fullmatch, flags)) else "patch"), tuple(flags)
