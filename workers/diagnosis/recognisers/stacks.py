"""The frames of a stack trace, as absl, TSL, glibc, sanitizers, gdb, Python and Julia print them."""

import re
from collections.abc import Iterator

from workers.diagnosis.lines import LogLine
from workers.diagnosis.names import files_in, mangled_parts
from workers.diagnosis.signature import exact

_DEPTH = 60
_NATIVE = re.compile(
    r"(?:#\d+ +(?:0x\w+ +)?(?:in )?|(?:PC: )?@ +0x\w+ +(?:\d+ +|\(unknown\) +)?|(?:frame #)?\d+:? +(?:\S+ +0x\w+ )?)?"
    r"((?:\w++::)*+\w++)(?:[(<]| [/(]|$)"
)
_MANGLED = re.compile(r"(?<![A-Za-z\d])_Z\w+")
_LOCATED = re.compile(r"([\w!#]+) at \S+:\d|@ (?:[\w.]+ )?\S+:\d|at \S+:\d")
_PYTHON = re.compile(r'File "[^"]+", line \d+,? in (\S+)')
_RUNTIME = re.compile(
    r"_|(?:absl|std|tsl|testing)\b|i?jl_|(?:raise|abort|gsignal|pthread_kill|main|malloc|free|operator)$"
)
_RUNTIME_FILE = re.compile(r"/(?:_pytest|pluggy|unittest|julialang|sysdeps|nptl)/|threading\.py|pytest_timeout")


def _function(text: str) -> str | None:
    """The qualified name in a frame, empty if the frame has none. None if the line is no frame."""
    if _PYTHON.match(text):
        return ""
    if (mangled := _MANGLED.search(text)) and (parts := mangled_parts(mangled[0])):
        return "::".join(parts)
    if (frame := _NATIVE.match(text)) and ("::" in frame[1] or text[0] in "#@"):
        return frame[1]
    return located[1] or "" if (located := _LOCATED.match(text)) else None


def _frames(line: LogLine) -> Iterator[tuple[str, str]]:
    """The frames below a crash, innermost first, without those of the runtime."""
    for later in line.after(_DEPTH):
        name = _function(later.text)
        if name is not None and not _RUNTIME.match(name) and not _RUNTIME_FILE.search(later.text):
            yield name, later.text


def stack_names(line: LogLine) -> Iterator[str]:
    """The functions on the stack that follows this line, each method followed by its class."""
    for name, _ in _frames(line):
        *scopes, function = name.split("::")
        yield from filter(None, [function, *(scope for scope in scopes[-1:] if scope[:1].isupper())])


def stack_files(line: LogLine) -> Iterator[str]:
    """The source files on the stack that follows this line."""
    return (file for _, text in _frames(line) for file in files_in(text))


def test_on_stack(line: LogLine, depth: int = _DEPTH) -> str:
    """The test function in the Python stack that follows this line, if any."""
    names = (frame[1] for later in line.after(depth) if (frame := _PYTHON.match(later.text)))
    return next((exact(name) for name in names if name.startswith("test")), "")
