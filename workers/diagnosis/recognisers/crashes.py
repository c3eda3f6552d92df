"""Failed checks, fatal errors, sanitizers, signals and timeouts."""

import re
import signal

from workers.diagnosis.finding import LogFinding, Recogniser, Role, Scope
from workers.diagnosis.lines import CONTEXT, LogLine
from workers.diagnosis.matching import TIMED_OUT
from workers.diagnosis.names import files_in, located
from workers.diagnosis.recognisers.stacks import stack_files, stack_names, test_on_stack
from workers.diagnosis.signature import basename, exact, opening

STATUS = re.compile(
    r"\b(?:INTERNAL|UNIMPLEMENTED|INVALID_ARGUMENT|NOT_FOUND|FAILED_PRECONDITION|RESOURCE_EXHAUSTED|UNKNOWN|ABORTED"
    r"|OUT_OF_RANGE|UNAVAILABLE|DEADLINE_EXCEEDED|ALREADY_EXISTS|DATA_LOSS|PERMISSION_DENIED|CANCELLED): .+"
)

_RET_CHECK = re.compile(r"RET_CHECK failure:?(?: \((?P<path>[^\s:]+):(?P<line>\d{1,7})\))? ?(?P<message>.*)")
_CHECK = re.compile(r"(?:Check failed|CHECK failed|Non-OK-status):(?: |$)(?P<message>.*)")
_ASSERT = re.compile(r"Assertion [`'](?P<message>.+)' failed")
_APPLE_ASSERT = re.compile(r"Assertion failed: \((?P<message>.+)\), function .{0,200}, file (?P<file>\S+), line")
_COMPARED_VALUES = re.compile(r" \((?:[^()]|\([^()]{0,40}\)){0,200} vs\. .*")
_FATAL_LOG = re.compile(r"F(?:\d{4} [\d:. ]{8,60})? ?\S+:\d+\](?: |$)(.*)")
_FATAL = re.compile(
    r"(LLVM ERROR:(?: .+|$)|UNREACHABLE executed.*|(?:double free or corruption|free\(\): invalid ).*"
    r"|(?:malloc|realloc|free|munmap_chunk|malloc_consolidate)\(\): (?:corrupt|invalid|unaligned|double|mismatch).*"
    r"|^corrupted (?:size vs|double-linked).*|(?:stack smashing|buffer overflow) detected|^pure virtual method called"
    r"|Fatal Python error: (?!Segm|Abort|Bus e|Illegal|Floating).+|Windows fatal exception: .+|Fatal glibc error: .+)"
)
_LLVM_FATAL = re.compile(r"LLVM Fatal Error\b")
_PANIC = re.compile(r"thread (?:'[^']*'(?: \(\d+\))? panicked at \S+:$|\d+ panic: (.+))")
_UNCAUGHT = re.compile(r"terminate called (?:after throwing an instance of '(.+)'|without an active exception)")
_APPLE_UNCAUGHT = re.compile(r"terminating (?:with|due to) uncaught exception of type (.+)")
_SANITIZER = re.compile(r"(?:ERROR|WARNING): (\w+Sanitizer: (?:data race|detected memory leaks|[\w-]+))")
_UNDEFINED_BEHAVIOUR = re.compile(r"\S+:\d+:\d+: (runtime error: .+)")

_SIGNALS = {
    "Segmentation fault": "SIGSEGV",
    "Aborted": "SIGABRT",
    "Bus error": "SIGBUS",
    "Illegal instruction": "SIGILL",
    "Floating point exception": "SIGFPE",
}
_OTHER_WORDINGS = {
    "abort trap": "SIGABRT",
    "abort": "SIGABRT",
    "segmentation violation": "SIGSEGV",
    "segfault": "SIGSEGV",
    "illegal hardware instruction": "SIGILL",
    "floating-point exception": "SIGFPE",
}
_SIGNAL_NAMES = {wording.lower(): name for wording, name in _SIGNALS.items()} | _OTHER_WORDINGS
_NAMES, _WORDINGS = "|".join(_SIGNALS.values()), "|".join(_SIGNAL_NAMES)
_SIGNAL = re.compile(
    rf"(?:^|Fatal Python error: |\d |: )({'|'.join(_SIGNALS)}|Abort trap)"
    r"(?:$| +\(core dumped\)|  |: \d+\b| at address| \(\d+\)$)"
    rf"|(?:^zsh: |[Ss]ignal: |\*\*\*Exception: |Fatal Python error: )((?ai:{_WORDINGS}))\b"
    rf"|(?:\*\*\* |<Signals\.|[Ss]ignal:? (?:\d+ \(|\d+, )?|^#? *(?=\w+(?:: | \(0x)))({_NAMES})\b"
    r"|(?:[Rr]eceived|[Cc]aught|[Ff]atal|Raising|(?:died|exited|killed|terminated) (?:with|on|by|due to|from)) "
    r"signal:? \(?([0-9]{1,2})\b"
)

_DUMP = re.compile(r"\+{3} Timeout \++$|^\++ Timeout \++$|^Timeout \(\d+:\d\d|Timeout \(\d+:[\d:.]+\)!")
_TIMEOUT = re.compile(
    r"-- Test timed out at|Failed: Timeout (?:>|\(>)|TimeoutExpired: |exceeded the maximum execution"
    r"|The action .{0,200}has timed out|^ERROR: .{0,200}context deadline exceeded|^TIMEOUT$|DUE TO TIME LIMIT"
    r"|^(?:(?:ERROR|[Ee]rror): )?(?:[Tt]est |[Cc]ommand |Build )?[Tt]imed out(?: \(?after \d|\.?$)"
    r"|execution took longer than|\*\*\*Timeout |Too long with no output|Timeout of \d+ seconds exceeded"
)


def _crash(line: LogLine, message: str, place: str = "", file: str = "", continuation: str = "") -> LogFinding:
    finding = LogFinding(Role.ERROR, "crash", line, opening(message), exact(place), continuation=continuation)
    finding.subject = re.sub(r"^RET_CHECK ", "", message)
    finding.files, finding.more_symbols = [file] if file else stack_files(line), stack_names(line)
    return finding


def _below(line: LogLine, count: int = 1) -> str:
    """The next lines, without the mark that pytest puts before each line of an exception."""
    return re.sub(r"(?:^| )E {2,}", " ", line.following(count)).strip()


def failed_check(line: LogLine, text: str) -> LogFinding | None:
    """The finding for a failed CHECK, RET_CHECK or assert. Its place and condition may be on the next lines."""
    continuation = ""
    if match := _RET_CHECK.search(text):
        for count in (1, 2):
            if not match["message"]:
                continuation = _below(line, count)
                match = _RET_CHECK.search(f"{line.text} {continuation}") or match
        path = match["path"] or ""
        return _crash(line, f"RET_CHECK {match['message']}", basename(path), located(path, match["line"]), continuation)
    if match := _CHECK.search(text) or _ASSERT.search(text) or _APPLE_ASSERT.search(text):
        file = next(files_in(match.groupdict().get("file") or text[: match.start()]), "")
        continuation = "" if match["message"] else _below(line)
        condition = _COMPARED_VALUES.sub("", match["message"] or continuation)
        finding = _crash(line, f"Check failed: {condition}", basename(file).partition(":")[0], file, continuation)
        finding.subject = match["message"] or continuation
        return finding
    return None


def timeout(line: LogLine, text: str) -> LogFinding | None:
    """The finding for a line that says that a time limit was reached."""
    if _DUMP.search(text):
        place = test_on_stack(line, CONTEXT // 2)
        return LogFinding(Role.ERROR, "timeout", line, TIMED_OUT, place, subject="", files=stack_files(line))
    return LogFinding(Role.ERROR, "timeout", line, TIMED_OUT, subject="") if _TIMEOUT.search(text) else None


def signal_message(name: str) -> str:
    return f"signal {name}"


def _signal_name(number: int) -> str | None:
    return next((name for name in _SIGNALS.values() if signal.Signals[name] == number), None)


def crash_signal(exit_code: int) -> str | None:
    """The signal of a crash that a shell's or Python's exit code stands for."""
    return _signal_name(-exit_code if exit_code < 0 else exit_code - 128)


def _read_uncaught(line: LogLine, scope: Scope) -> LogFinding | None:
    if match := _UNCAUGHT.search(line.text):
        what = next((later for later in line.after(1) if later.text.startswith("what():")), None)
        if what:
            scope.consume(what)
            continuation = "" if (detail := what.text.removeprefix("what():").strip()) else what.following()
            message = f"{match[1]}: {detail or continuation}"
            return failed_check(what, detail) or _crash(what, message, continuation=continuation)
        return _crash(line, match[0])
    if match := _APPLE_UNCAUGHT.search(line.text):
        return _crash(line, match[1])
    if match := _PANIC.match(line.text):
        return _crash(line, match[1] or line.following(), file=next(files_in(line.text), ""))
    return None


def _read_fatal(line: LogLine, scope: Scope) -> LogFinding | None:
    if match := _SANITIZER.search(line.text):
        return _crash(line, match[1], next(stack_names(line), ""))
    if found := _read_uncaught(line, scope):
        return found
    if _LLVM_FATAL.search(line.text) and (reason := line.following()).startswith("Reason: "):
        # The first line names only the module, which differs from program to program.
        return _crash(line, f"LLVM ERROR: {reason.removeprefix('Reason: ')}", continuation=reason)
    if match := _FATAL_LOG.match(line.text) or _UNDEFINED_BEHAVIOUR.match(line.text):
        file, continuation = next(files_in(line.text), ""), "" if match[1] else line.following()
        finding = _crash(line, match[1] or continuation, basename(file).partition(":")[0], file, continuation)
        finding.kind = "timeout" if "Termination timeout" in match[1] else "crash"
        return finding
    if match := _FATAL.search(line.text):
        return _crash(line, f"{match[1]} {line.following()}" if match[1] == "LLVM ERROR:" else match[1])
    return None


def _read_signal(line: LogLine, scope: Scope) -> LogFinding | None:
    if not (match := _SIGNAL.search(line.text)):
        return None
    wording = match[1] or match[2]
    if not (name := _SIGNAL_NAMES[wording.lower()] if wording else match[3] or _signal_name(int(match[4]))):
        return None
    finding = _crash(line, signal_message(name))
    finding.role, finding.subject = Role.OUTCOME, ""
    if "Fatal Python error" in line.text:
        finding.place = test_on_stack(line)
    return finding


_FATAL_WORDS = ("error", "sanitizer", "terminat", "unreachable", "free", ".cc:", "(): ", "corrupt", " detected")
CHECK = Recogniser(("fail", "non-ok"), lambda line, scope: failed_check(line, line.text))
FATAL = Recogniser((*_FATAL_WORDS, "pure virtual", "exception", " panic"), _read_fatal)
TIMEOUT = Recogniser(
    ("timeout", "timed out", "exceeded", "time limit", " long"), lambda line, _: timeout(line, line.text)
)
SIGNAL = Recogniser(
    (
        "segmentation",
        "sigsegv",
        "abort",
        "sigabrt",
        "error",
        "illegal",
        "exception",
        "signal",
        "*** ",
        "sigbus",
        "sigill",
    ),
    _read_signal,
)
