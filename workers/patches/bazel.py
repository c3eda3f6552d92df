"""Bazel's own patcher: exact context at any offset, no fuzz, and every line ended with LF."""

import time

from workers.patches.model import TOOL_SECONDS, Files, PatchedFile, Refusal
from workers.patches.paths import stripped
from workers.patches.unified import Diff, FileDiff, Hunk


def apply_like_bazel(diff: Diff, strip: int | None, before: Files) -> Files:
    """The files after the diff. Raises `Refusal` where Bazel's patcher would fail."""
    files = dict(before)
    deadline = time.monotonic() + TOOL_SECONDS
    for section in diff.sections:
        if section.hunks or section.renames or section.new_mode:
            _apply_section(section, strip, files, deadline)
    return files


def _apply_section(section: FileDiff, strip: int | None, files: Files, deadline: float) -> None:
    names = (section.old, section.new) if section.has_names else section.git_names
    old, new = (stripped(name, strip) for name in names)
    if any(name and not path for name, path in zip(names, (old, new), strict=True)) or not (old or new):
        raise Refusal(f"Cannot determine file name with strip = {strip}")
    source = next((path for path in (old, new) if path and files.get(path)), None)
    original = files[source] if source else None
    if section.renames and (source != old or not new or files.get(new)):
        raise Refusal(f"Cannot rename file {old} to {new}")
    if original is None and any(hunk.old for hunk in section.hunks):
        raise Refusal(f"Cannot find file to patch, {old or new} doesn't exist")
    # Bazel notices only in a file's last hunk that it is shorter than its header says.
    if section.hunks and not (last := section.hunks[-1]).complete:
        raise Refusal(f"Expecting more chunk line in the hunk at line {last.start} of {source}")
    lines = original.content.splitlines() if original else []
    for hunk in reversed(section.hunks):
        if time.monotonic() > deadline:
            raise Refusal(f"it took more than {TOOL_SECONDS} seconds")
        position = _locate(hunk, lines, source)
        lines[position : position + len(hunk.old)] = hunk.new
    target = source if source and not section.renames else new
    if source:
        files[source] = None
    if target and (new or lines):
        executable = int(section.new_mode, 8) & 0o100 if section.new_mode else original and original.executable
        files[target] = PatchedFile(b"".join(line + b"\n" for line in lines), bool(executable))


def _locate(hunk: Hunk, lines: list[bytes], path: str | None) -> int:
    """The match nearest to where the hunk says it belongs."""
    expected = min(max(hunk.start - 1, 0), len(lines))
    if lines[expected : expected + len(hunk.old)] == hunk.old:
        return expected
    text, wanted = (b"\n".join([b"", *part, b""]) for part in (lines, hunk.old))
    offset = sum(map(len, lines[:expected])) + expected
    found = (text.find(wanted, offset), text.rfind(wanted, 0, offset + len(wanted)))
    positions = [text.count(b"\n", 0, index) for index in found if index >= 0]
    if not positions:
        raise Refusal(
            f"in patch applied to {path}: could not apply patch due to CONTENT_DOES_NOT_MATCH_TARGET",
            f"The hunk for line {hunk.start} expects:\n" + b"\n".join(hunk.old[:50]).decode(errors="replace"),
        )
    return min(positions, key=lambda position: abs(position - expected))
