"""The files, targets and symbols that a piece of a log names."""

import re
from collections.abc import Iterator

from workers.diagnosis.signature import canonical_labels

_EXTENSIONS = (
    "c|cc|cpp|cxx|cu|cuh|h|hh|hpp|inc|def|td|py|pyi|bzl|bazel|tpl|patch|diff|proto|mlir|hlo|sh|txt|json|rs|go"
    "|jl|zig|ex|exs"
)
_FILE = re.compile(r"(?<![\w.+~@/\\-])([\w.+~@/\\-]++)(?:(?::|\(|\", line )(\d{1,7}))?")
_FILE_NAME = re.compile(rf"(?:\w\.(?:{_EXTENSIONS})|(?:^|/)(?:BUILD|WORKSPACE))$")
_BUILD_FOLDERS = re.compile(
    r"^.*(?:/execroot/[^/]+/|/proc/self/cwd/|bazel-out/[^/]+/(?:bin|genfiles)/|_virtual_includes/[^/]+/)"
)
_LABEL = re.compile(r"(?<![\w:/@])(?:@[\w.-]*+)?//[\w./+-]*+:[\w./+-]*\w")
_QUOTED = re.compile(r"(?<!\w)['`]([^'`]{2,300})'|\"([^\"']{2,300})\"")
_IDENTIFIER = re.compile(r"(?<![\w/.\\-])[A-Za-z_][\w.]*+(?![/\\])")
_LOOKS_LIKE_CODE = re.compile(r"[a-z\d][A-Z]|[A-Za-z\d]_[A-Za-z\d]|[A-Z]{2}[a-z]{2}|^__")
_MANGLED_PART = re.compile(r"(\d{1,3})(?=[A-Za-z_])")
_HASH = re.compile(r"\b[0-9a-f]{40}\b")


def source_path(path: str) -> str:
    """Without the folders that belong to one machine's Bazel."""
    path = _BUILD_FOLDERS.sub("", path.replace("\\", "/"))
    _, external, inside = f"/{path}".rpartition("/external/")
    return f"external/{inside}" if external else path.removeprefix("./")


def located(path: str, line: str | None) -> str:
    return f"{source_path(path)}:{line}" if line and int(line) else source_path(path)


def files_in(text: str) -> Iterator[str]:
    for path, line in _FILE.findall(text):
        if _FILE_NAME.search(path := path.rstrip(".")) and not path.startswith(("//", "@")):
            yield located(path, line)


def targets_in(text: str) -> list[str]:
    return _LABEL.findall(canonical_labels(text))


def hashes_in(text: str) -> list[str]:
    return _HASH.findall(text)


def mangled_parts(symbol: str) -> list[str]:
    """The names inside an Itanium-mangled symbol, outermost first, up to the end of its own name."""
    parts, position = [], 0
    while (length := _MANGLED_PART.search(symbol, position)) and (not position or length.start() == position):
        position = length.end() + int(length[1])
        parts.append(symbol[length.end() : position])
    return parts


def symbols_in(text: str) -> Iterator[str]:
    """Quoted names first, then whatever else is spelt like code."""
    for single, double in _QUOTED.findall(text):
        quoted = single or double
        if re.fullmatch(r"[\w:.+-]{3,80}", quoted) and not _FILE_NAME.search(quoted):
            yield quoted.rpartition("::")[2]
    for word in _IDENTIFIER.findall(text):
        if not _FILE_NAME.search(word.rstrip(".")):
            yield from (part for part in word.split(".") if _LOOKS_LIKE_CODE.search(part))
