"""gcc, clang, nvcc and tools that report as they do, with their include and instantiation chains."""

import re
from collections.abc import Iterator
from itertools import chain, takewhile

from workers.config.variables import redact
from workers.diagnosis.finding import LogFinding, Recogniser, Role, Scope
from workers.diagnosis.lines import LogLine
from workers.diagnosis.matching import MISSING_HEADER
from workers.diagnosis.names import files_in, located
from workers.diagnosis.recognisers.crashes import STATUS
from workers.diagnosis.signature import basename, exact

_DIAGNOSTIC = re.compile(
    r"(?<![^\s`])(?P<path>(?:[A-Z]:)?[^\s:(`]++)(?::(?P<line>\d{1,7})(?::\d+)?|\((?P<nvcc_line>\d{1,7})(?:,\d+)?\))"
    r" ?: (?:fatal |catastrophic |internal compiler )?error(?: #?[\w-]{1,8})?:(?: |$)(?P<message>.*)"
)
_DRIVER = re.compile(
    r"(?:\S{0,200}[/-])?(?:gcc|g\+\+|cc|c\+\+|cc1\w*|clang(?:\+\+|-cl)?|nvcc|ptxas|fatbinary|hipcc|<command.line>)"
    r"(?:-\d+)?:? +(?:\S{1,300}, line \d+; )?(?:(?:fatal |internal compiler )?error|fatal) *: (.+)"
)
_FOLLOW_ON = re.compile(r"too many errors emitted|(?:linker|frontend|ptxas) command failed|assembly aborted")
_ADVICE = re.compile(r"; did you mean .*| \[-[Wf][^\]]{0,100}\]$| \(aka '[^']*'\)| \{aka '[^']*'\}| \(first use in .*")
_MISSING_HEADER = re.compile(
    r"'(\S+)' file not found|(\S+): No such file or directory|[Cc]annot open (?:source|include) file:? ['\"]([^'\"]+)"
)
# An undeclared name, in the words of gcc, clang and nvcc.
_UNDECLARED = re.compile(
    r"'([\w:]+)' (?:was not declared in this scope|has not been declared|does not name a type|undeclared)"
    r"|(?:use of undeclared identifier|unknown type name|no template named) '([\w:]+)'$"
    r"|identifier \"([\w:]+)\" is undefined"
)
_NO_MEMBER = (
    re.compile(r"no (?:member|type|template) named '(?P<member>\w+)' in (?:namespace )?'(?P<owner>[^']+)'"),
    re.compile(r"'(?P<owner>[^']+)' has no member named '(?P<member>\w+)'"),
    re.compile(r"'(?P<member>\w+)' (?:is not a member of|in namespace) '(?P<owner>[^']+)'"),
    re.compile(r'(?:class|namespace) "(?P<owner>[^"]+)" has no member "(?P<member>\w+)"'),
)
_CHAIN_ABOVE = re.compile(r"In file included from |from \S+:\d|\S+: +(?:In |At |(?:recursively )?required )")
_CHAIN_BELOW = re.compile(r"\S+: note: |(?:detected during )?instantiation of ")
_NEXT_DIAGNOSTIC = re.compile(r": (?:fatal )?(?:error|warning)|^(?:ERROR|INFO): ")
_NVCC_UNIT = re.compile(r'errors? detected in the compilation of "([^"]+)"')


def canonical(message: str) -> str | None:
    """One wording for the errors that every compiler reports in its own."""
    message = redact(message)
    if match := _MISSING_HEADER.match(message):
        header = match[1] or match[2] or match[3]
        if re.search(r"\.(?:h|hh|hpp|cuh|inc|def)$|^\w+$", header):
            # With its folders, since a header that moved keeps its name.
            return MISSING_HEADER + (basename(header) if header.startswith("/") else header.removeprefix("./"))[-200:]
    if match := _UNDECLARED.match(message):
        return f"undeclared {(match[1] or match[2] or match[3]).rpartition('::')[2][:200]}"
    for pattern in _NO_MEMBER:
        if match := pattern.match(message):
            owner = re.split(r"::| ", match["owner"].partition("<")[0])[-1]
            return exact(f"no member {match['member']} in {owner}")
    return None


def without_advice(message: str) -> str:
    return _ADVICE.sub("", message.rstrip("`"))


def _chain(line: LogLine) -> Iterator[str]:
    """Where the template was used, and which files include this one."""
    above = takewhile(lambda other: _CHAIN_ABOVE.match(other.text), line.before(40))
    for other in above:
        yield from list(files_in(other.text))[:1]
    for other in takewhile(lambda other: not _NEXT_DIAGNOSTIC.search(other.text), line.after(40)):
        if _CHAIN_BELOW.match(other.text) or _NVCC_UNIT.search(other.text):
            yield from files_in(re.sub(r"at line (\d+) of (\S+)", r"\2:\1", other.text))


def _read_diagnostic(line: LogLine, scope: Scope) -> LogFinding | None:
    match = _DIAGNOSTIC.search(line.text)
    # An error inside an XLA status comes from compiling at run time, and is no build failure.
    if not match or _FOLLOW_ON.search(match["message"]) or STATUS.search(line.text, 0, match.end("path")):
        return None
    message = without_advice(match["message"] or line.following())
    identity = canonical(message) or exact(message)
    header = files_in(message) if identity.startswith(MISSING_HEADER) else ()
    files = chain(header, [located(match["path"], match["line"] or match["nvcc_line"])], _chain(line))
    place = exact(basename(match["path"]))
    return LogFinding(Role.ERROR, "compile", line, identity, place, unit=scope.unit, subject=message, files=files)


def _read_driver(line: LogLine, scope: Scope) -> LogFinding | None:
    match = _DRIVER.match(line.text)
    if not match or _FOLLOW_ON.search(match[1]):
        return None
    message = without_advice(match[1])
    identity = canonical(message) or exact(message)
    return LogFinding(Role.ERROR, "compile", line, identity, unit=scope.unit, subject=message)


DIAGNOSTIC = Recogniser(("error",), _read_diagnostic)
DRIVER = Recogniser(("error", "fatal"), _read_driver)
