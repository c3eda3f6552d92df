"""Patches that do not apply, from Bazel's own patcher, GNU patch and git."""

import re
from collections.abc import Iterator

from workers.diagnosis.finding import LogFinding, Recogniser, Role, Scope
from workers.diagnosis.lines import LogLine
from workers.diagnosis.names import hashes_in, located, source_path
from workers.diagnosis.signature import basename, exact

_BAZEL = re.compile(r"Error applying patch (?!command)(\S{1,500}?):?(?: |$)")
_GIT = re.compile(r"error: (?:patch failed: (\S{1,500}):(\d{1,7})|(\S{1,500}): patch does not apply)")
_GNU = re.compile(r"Hunk #\d+ FAILED at (\d{1,7})|can't find file to patch|Reversed \(or previously applied\) patch")
_PATCHED_FILE = re.compile(r"(?:(?:patching|checking) file |\|\+\+\+ (?:b/)?)'?([^\s']+)")


def _archives(line: LogLine) -> Iterator[str]:
    """The commit hashes above the line, nearest first: the archive downloaded last is the one being patched."""
    for earlier in line.before(30):
        yield from hashes_in(earlier.text)


def _rejected(line: LogLine, path: str, file: str) -> LogFinding:
    message = exact(f"patch does not apply: {basename(path)}")
    return LogFinding(Role.ERROR, "patch", line, message, subject="", files=[file], symbols=_archives(line))


def _read(line: LogLine, scope: Scope) -> LogFinding | None:
    if match := _BAZEL.search(line.text):
        return _rejected(line, match[1].rpartition(":")[2], source_path(match[1]))
    if match := _GIT.search(line.text):
        return _rejected(line, match[1] or match[3], located(match[1] or match[3], match[2]))
    if match := _GNU.match(line.text):
        nearby = line.after(8) if match[0].startswith("can't") else line.before(40)
        path = next((named[1] for other in nearby if (named := _PATCHED_FILE.match(other.text))), "")
        return _rejected(line, path, located(path, match[1]))
    return None


REJECTION = Recogniser(("error", "fail", "file to patch", "reversed ("), _read)
