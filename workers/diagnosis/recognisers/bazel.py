"""Bazel's own errors: loading, analysis, Starlark, and the steps that it reports as failed."""

import re
from collections.abc import Iterator
from itertools import chain

from workers.diagnosis.finding import Action, LogFinding, Recogniser, Role, Scope
from workers.diagnosis.lines import LogLine
from workers.diagnosis.model import Kind
from workers.diagnosis.names import files_in, located
from workers.diagnosis.recognisers.generic import is_aside, unmarked
from workers.diagnosis.recognisers.noise import is_follow_on, says_nothing
from workers.diagnosis.signature import basename, exact

_ERROR = re.compile(r"(?:ERROR: )?(?:(?P<path>\S+):(?P<line>\d{1,7}):\d+: )?(?P<message>.+)")
_STARLARK_ERROR = re.compile(r"Error(?: in \w+)?: ?(.*)")
_STARLARK_FRAME = re.compile(r'File "[^"]+", line \d+, column \d+')
_NO_SUCH = re.compile(r"no such (target|package) '([^']+)'")
_ABSENT_PACKAGE = re.compile(
    r"BUILD file not found|could not be resolved|is not defined|No repository visible|^[^:]{0,2}$"
)
_INVISIBLE = re.compile(r"target '([^']+)' is not visible from")
_UNDECLARED_INCLUSION = re.compile(r"undeclared inclusion\(s\) in rule '([^']+)'")
_MISSING_INPUT = re.compile(r"missing input file '([^']+)'")
_ACTION = re.compile(
    r"(?P<verb>Compiling|Linking|C\+\+ compilation|Executing genrule|Generating|TdGenerate|Action|[A-Z]\w+ing)"
    r" (?:of rule )?(?P<what>\S++).{0,200}? failed:? \("
)
# The rules of any other language word their actions as they please.
_ANY_ACTION = re.compile(r"(?P<verb>\S+) (?P<what>.{1,200}?) failed:? \((?:Exit \d+|[A-Z][a-z ]+)\)")
_ACTION_FILE = re.compile(r"(?:Compiling|Linking) (?!of rule )(\S+)(?: \[for \w+\])? failed")
_PRODUCT_LINK = re.compile(r"Linking \S+ failed")
_OWNER = re.compile(r"(?:\(from (?:\w+ rule )?target |\b(?:of|in) rule '|^Executing genrule )([@\w.+~-]*+//[^\s')]+)")
_END_OF_OUTPUT = re.compile(r"ERROR: \S+:\d+:\d+:? ")
_OPTION = re.compile(r"Error loading option (?:--)?(\S*//\S+): ?")
_ACTION_KINDS: dict[str, Kind] = {"Linking": "link"}
_LOADING = re.compile(
    r"[Ee]rror loading package|cannot load '|Error computing the main repo|Failed to load Starlark|[Cc]ycle in depend"
    r"|Unable to find package|Config value '|[Uu]nrecognized option|[Ee]rror evaluating|Skipping '|No test targets"
)
_WRAPPING = re.compile(
    r"^(?:(?:Error computing the main repository mapping|Skipping '[^']*'|[Ee]rror loading package(?: under directory)?"
    r" '[^']*'|at \S+|in \S+\.bzl|while parsing '[^']*'|package contains errors: \S*): )+"
)
_DETAIL = re.compile(r" and referenced by .*| \((?:did you mean|Tip:).*")
_FOLLOW_ON = re.compile(
    r"Analysis of target|errors encountered resolving select|An error occurred during the fetch|which failed to fetch"
    r"|Traceback \(most recent|contains (?:an )?errors?|[Aa]nalysis failed|initialization of module .{0,200} failed"
    r"|compilation of module .{0,200} failed|^in \S+ rule \S+:$|has errors$|^fetching \S+ rule"
    r"|input file\(s\) (?:do not exist|are in error)"
)


def _starlark_frames(line: LogLine) -> Iterator[str]:
    for earlier in line.before(16):
        if _STARLARK_FRAME.match(earlier.text):
            yield from files_in(earlier.text)


def _with_reason(line: LogLine, message: str) -> tuple[str, str]:
    """A fail() of several lines often gives its reason on the second. Returns the reason, and that line if used."""
    below = line.following() if says_nothing(message) else ""
    if not below or is_follow_on(below) or is_aside(below) or _END_OF_OUTPUT.match(below):
        return message, ""
    return unmarked(below), below


def _read_starlark(line: LogLine) -> LogFinding | None:
    match = _STARLARK_ERROR.match(line.text)
    if not match or not (
        line.text.startswith("Error in ") or any(_STARLARK_FRAME.match(x.text) for x in line.before(2))
    ):
        return None
    message, continuation = _with_reason(line, match[1])
    # A failed patch command counts only as a last resort: its own output, below, says more.
    role = Role.ACTION if "Error applying patch" in message else Role.ERROR
    frames = _starlark_frames(line)
    return LogFinding(role, "analysis", line, exact(message), continuation=continuation, subject=message, files=frames)


def _missing(line: LogLine, message: str, files: list[str]) -> LogFinding | None:
    if not (matches := list(_NO_SUCH.finditer(message))):
        return None
    what, label = matches[-1].groups()
    # Any other reason for a missing repository repeats the error of its rule.
    absent = what == "target" or not label.startswith("@") or _ABSENT_PACKAGE.search(message[matches[-1].end() :])
    name = re.split(r"[:/@]", label.rstrip("/"))[-1]
    role, identity = Role.ERROR if absent else Role.ACTION, exact(f"no such {what} {label}")
    return LogFinding(
        role, "analysis", line, identity, subject="", files=chain(files, files_in(message)), symbols=[name]
    )


def _failed_step(line: LogLine, message: str, files: list[str], scope: Scope) -> LogFinding | None:
    action = _ACTION.match(message) or (_ANY_ACTION.match(message) if files else None)
    if action or _UNDECLARED_INCLUSION.search(message):
        owner, file = _OWNER.search(message), _ACTION_FILE.match(message)
        scope.action, scope.in_action = Action(owner[1] if owner else "", file[1] if file else ""), True
        scope.only_links_failed = scope.only_links_failed is not False and bool(_PRODUCT_LINK.match(message))
    if match := _UNDECLARED_INCLUSION.search(message):
        headers = files_in(line.following(4))
        return LogFinding(Role.ERROR, "compile", line, exact(match[0]), subject=message, files=chain(files, headers))
    if match := _MISSING_INPUT.search(message):
        path = match[1].rpartition("//")[2].replace(":", "/").lstrip("/")
        return LogFinding(Role.ERROR, "analysis", line, exact(match[0]), subject="", files=[path, *files])
    if match := action:
        scope.unit = basename(match["what"])[:200] if match["verb"] == "Compiling" else ""
        kind, identity = _ACTION_KINDS.get(match["verb"], "compile"), exact(f"{match['verb']} {match['what']} failed")
        return LogFinding(Role.ACTION, kind, line, identity, subject="", files=[*files_in(match["what"]), *files])
    return None


def _unloadable_option(line: LogLine, option: re.Match[str]) -> LogFinding:
    """A Starlark flag whose target cannot be loaded. It looks like a bad command line, but is the code's fault."""
    label, reason = option[1], line.text[option.end() :]
    finding = _missing(line, reason, [])
    if finding is None:
        # The reason repeats an error above, if the log has that part.
        reason, continuation = _with_reason(line, _WRAPPING.sub("", reason))
        role = Role.ERROR if _LOADING.search(reason) else Role.ACTION
        finding = LogFinding(role, "analysis", line, exact(reason or option[0]), continuation=continuation)
        finding.subject = reason
    finding.symbols = [*finding.symbols, label.rpartition(":")[2], label]
    return finding


def _read(line: LogLine, scope: Scope) -> LogFinding | None:
    if _END_OF_OUTPUT.match(line.text):
        scope.end_action(line)
    if option := _OPTION.search(line.text):
        return _unloadable_option(line, option)
    match = _ERROR.match(line.text)
    if not match or line.text.startswith("Error"):
        return _read_starlark(line)
    files = [located(match["path"], match["line"])] if match["path"] else []
    message = match["message"]
    if message.endswith("Visibility error:"):
        message = line.following(2)
    if found := _missing(line, message, files) or _failed_step(line, message, files, scope):
        return found
    if invisible := _INVISIBLE.search(message):
        name = invisible[1].rpartition(":")[2]
        return LogFinding(Role.ERROR, "analysis", line, exact(invisible[0]), subject="", files=files, symbols=[name])
    if not line.text.startswith("ERROR: "):
        return None
    message = _DETAIL.sub("", _WRAPPING.sub("", message))
    if _FOLLOW_ON.search(message):
        return LogFinding(Role.ACTION, "analysis", line, exact(message), subject=message, files=files)
    if files or _LOADING.search(line.text):
        return LogFinding(Role.ERROR, "analysis", line, exact(message), subject=message, files=files)
    return None


ERROR = Recogniser(("error", "no such "), _read)
