"""Failed checks, fatal errors, sanitizers, signals and timeouts."""

import re
import signal
from collections.abc import Iterator

from workers.diagnosis.finding import LogFinding, Recogniser, Role, Scope
from workers.diagnosis.lines import LogLine
from workers.diagnosis.names import files_in, located
from workers.diagnosis.signature import basename, exact, opening

TIMED_OUT = "timed out"
STATUS = re.compile(
    r"\b(?:INTERNAL|UNIMPLEMENTED|INVALID_ARGUMENT|NOT_FOUND|FAILED_PRECONDITION|RESOURCE_EXHAUSTED|UNKNOWN|ABORTED"
    r"|OUT_OF_RANGE|UNAVAILABLE|DEADLINE_EXCEEDED|ALREADY_EXISTS|DATA_LOSS|PERMISSION_DENIED|CANCELLED): .+"
)

_RET_CHECK = re.compile(r"RET_CHECK failure:?(?: \((?P<path>[^\s:]+):(?P<line>\d{1,7})\))? ?(?P<message>.*)")
_CHECK = re.compile(r"(?:Check failed|CHECK failed|Non-OK-status): (?P<message>.+)")
_ASSERT = re.compile(r"Assertion [`'](?P<message>.+)' failed")
_COMPARED_VALUES = re.compile(r" \((?:[^()]|\([^()]{0,40}\)){0,200} vs\. .*")
_FATAL_LOG = re.compile(r"F(?:\d{4} [\d:. ]{8,60})? ?\S+:\d+\] (.+)")
_FATAL = re.compile(r"(LLVM ERROR: .+|UNREACHABLE executed.*|(?:double free or corruption|free\(\): invalid ).*)")
_UNCAUGHT = re.compile(r"terminate called (?:after throwing an instance of '(.+)'|without an active exception)")
_SANITIZER = re.compile(r"(?:ERROR|WARNING): (\w+Sanitizer: (?:data race|detected memory leaks|[\w-]+))")
_UNDEFINED_BEHAVIOUR = re.compile(r"\S+:\d+:\d+: (runtime error: .+)")
_FRAME = re.compile(
    r"(?:#\d+ +(?:0x\w+ +)?(?:in )?|(?:PC: )?@ +0x\w+ +(?:\d+ +|\(unknown\) +)?)?((?:\w+::)*+\w+)(?:[(<]| /)"
)
_RUNTIME_FRAME = re.compile(r"_|(?:absl|std|tsl|testing)\b|(?:raise|abort|gsignal|main|malloc|free|operator)$")

_SIGNALS = {
    "Segmentation fault": "SIGSEGV",
    "Aborted": "SIGABRT",
    "Bus error": "SIGBUS",
    "Illegal instruction": "SIGILL",
    "Floating point exception": "SIGFPE",
}
_SIGNAL = re.compile(
    rf"(?:^|Fatal Python error: |\d |: )({'|'.join(_SIGNALS)})(?:$| +\(core dumped\)|  |: \d+$)"
    rf"|(?:\*\*\* |<Signals\.|[Ss]ignal:? (?:\d+ \()?)({'|'.join(_SIGNALS.values())})\b"
)
_TIMEOUT = re.compile(
    r"-- Test timed out at|^\++ Timeout \++$|Failed: Timeout (?:>|\(>)|TimeoutExpired: |exceeded the maximum execution"
    r"|The action .{0,200}has timed out|^ERROR: .{0,200}context deadline exceeded|^TIMEOUT$|^Timeout \(\d+:\d\d"
    r"|^(?:(?:ERROR|[Ee]rror): )?(?:[Tt]est |[Cc]ommand )?[Tt]imed out after \d"
)


def _frames(line: LogLine) -> Iterator[tuple[str, LogLine]]:
    """The functions on the stack below a crash, innermost first, without those of the runtime."""
    for later in line.after(30):
        frame = _FRAME.match(later.text)
        if frame and ("::" in frame[1] or later.text[0] in "#@") and not _RUNTIME_FRAME.match(frame[1]):
            yield frame[1].rpartition("::")[2], later


def _stack_files(line: LogLine) -> Iterator[str]:
    for _, frame in _frames(line):
        yield from files_in(frame.text)


def _crash(line: LogLine, message: str, place: str = "", file: str = "") -> LogFinding:
    functions = (name for name, _ in _frames(line))
    finding = LogFinding(Role.ERROR, "crash", line, opening(message), exact(place), more_symbols=functions)
    finding.subject = re.sub(r"^RET_CHECK ", "", message)
    finding.files = [file] if file else _stack_files(line)
    return finding


def failed_check(line: LogLine, text: str) -> LogFinding | None:
    if match := _RET_CHECK.search(text):
        if not match["message"] and not match["path"]:
            match = _RET_CHECK.search(f"{text} {line.following()}") or match
        path = match["path"] or ""
        return _crash(line, f"RET_CHECK {match['message']}", basename(path), located(path, match["line"]))
    if match := _CHECK.search(text) or _ASSERT.search(text):
        file = next(files_in(text[: match.start()]), "")
        condition = _COMPARED_VALUES.sub("", match["message"])
        finding = _crash(line, f"Check failed: {condition}", basename(file).partition(":")[0], file)
        finding.subject = match["message"]
        return finding
    return None


def timeout(line: LogLine, text: str) -> LogFinding | None:
    return LogFinding(Role.ERROR, "timeout", line, TIMED_OUT, subject="") if _TIMEOUT.search(text) else None


def signal_message(name: str) -> str:
    return f"signal {name}"


def crash_signal(exit_code: int) -> str | None:
    """The signal of a crash that a shell's or Python's exit code stands for."""
    number = -exit_code if exit_code < 0 else exit_code - 128
    return next((name for name in _SIGNALS.values() if signal.Signals[name] == number), None)


def _read_fatal(line: LogLine, scope: Scope) -> LogFinding | None:
    if match := _SANITIZER.search(line.text):
        return _crash(line, match[1], next((name for name, _ in _frames(line)), ""))
    if match := _UNCAUGHT.search(line.text):
        what = next((later for later in line.after(1) if later.text.startswith("what():")), None)
        if what:
            scope.consume(what)
            detail = what.text.removeprefix("what():").strip()
            return failed_check(what, detail) or _crash(what, f"{match[1]}: {detail}")
        return _crash(line, match[0])
    if match := _FATAL_LOG.match(line.text) or _UNDEFINED_BEHAVIOUR.match(line.text):
        file = next(files_in(line.text), "")
        return _crash(line, match[1], basename(file).partition(":")[0], file)
    match = _FATAL.search(line.text)
    return _crash(line, match[1]) if match else None


def _read_signal(line: LogLine, scope: Scope) -> LogFinding | None:
    if not (match := _SIGNAL.search(line.text)):
        return None
    finding = _crash(line, signal_message(match[2] or _SIGNALS[match[1]]))
    finding.role, finding.subject = Role.OUTCOME, ""
    if "Fatal Python error" in line.text:
        frames = [later.text for later in line.after(60) if later.text.startswith('File "')]
        finding.files = [file for frame in frames[:4] for file in files_in(frame)]
        finding.place = next((exact(test[1]) for frame in frames if (test := re.search(r" in (test\w*)$", frame))), "")
    return finding


CHECK = Recogniser(("fail", "non-ok"), lambda line, scope: failed_check(line, line.text))
FATAL = Recogniser(("error", "sanitizer", "terminate c", "unreachable", "free", ".cc:"), _read_fatal)
TIMEOUT = Recogniser(("timeout", "timed out", "exceeded"), lambda line, scope: timeout(line, line.text))
SIGNAL = Recogniser(("segmentation", "aborted", "error", "illegal", "exception", "signal", "*** "), _read_signal)
