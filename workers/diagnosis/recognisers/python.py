"""Python's tracebacks, and pytest's form of them."""

import re
from itertools import chain, takewhile

from workers.diagnosis.finding import LogFinding, Recogniser, Role, Scope
from workers.diagnosis.lines import CONTEXT, LogLine
from workers.diagnosis.names import files_in
from workers.diagnosis.recognisers.crashes import SIGNAL
from workers.diagnosis.recognisers.noise import is_noise
from workers.diagnosis.recognisers.runtime import carried_error
from workers.diagnosis.signature import basename, opening

_ANY_EXCEPTION = re.compile(r"(?:[\w<>]++\.)*+(?P<type>_?[A-Za-z]\w*+)(?::(?: +(?P<message>.*))?)?$")
_EXCEPTION = re.compile(r"(?:\w++\.)*+(?:[A-Z]\w*Error|(?:[A-Z]\w*)?Exception)(?::|$)")
_FRAME = re.compile(r'File "([^"]+)", line \d+(, column)?')
_PYTEST_MARK = re.compile(r"E(?: {2,}|$)")
_PYTEST_FRAME = re.compile(r"\S+\.py:\d+:")
_CAUSED = "The above exception was the direct cause"
_HANDLED = "During handling of the above exception"
# With fewer words and no quoted name, a message could come from anywhere.
_TELLING_WORDS = 4


def exception(line: LogLine, text: str) -> LogFinding:
    """The finding for an exception, given as `Type: message` or as pytest's rewritten `assert`."""
    if found := carried_error(line, text):
        return found
    text = f"AssertionError: {text}" if text.startswith("assert ") else text
    match = _ANY_EXCEPTION.match(text)
    name, message = (match["type"], match["message"] or "") if match else ("", text)
    return LogFinding(Role.ERROR, "test", line, opening(f"{name}: {message}"), subject=message)


def _unmarked(text: str) -> str:
    return text[1:].lstrip() if _PYTEST_MARK.match(text) else text


def _exception_at(line: LogLine) -> LogFinding:
    """The exception on this line, joined to the next line if its message starts there, as NumPy's do."""
    text = _unmarked(line.text)
    below = (_unmarked(later.text) for later in line.after(3 * text.endswith(":")))
    continuation = next(filter(None, below), "")
    finding = exception(line, f"{text} {continuation}".rstrip())
    finding.continuation = finding.continuation or continuation
    return finding


def _is_noise(line: LogLine) -> bool:
    return is_noise(line.text) and not (line.text.endswith(":") and not is_noise(line.following()))


def _placed(finding: LogFinding, last: LogLine, scope: Scope) -> LogFinding:
    """Tie the exception to those chained before and after it. Only the last one went unhandled."""
    if scope.cause and finding.kind == "test":
        finding.place = f"from {scope.cause}"
    link = next((later.text for later in last.after(8) if later.text.startswith((_CAUSED, _HANDLED))), "")
    scope.cause = finding.message if link.startswith(_CAUSED) else ""
    if finding.role is Role.ERROR and link:
        finding.role = Role.MENTION
    return finding


def _raised(start: LogLine) -> tuple[list[LogLine], LogLine | None]:
    """The frames of the traceback at `start`, and the line of its exception."""
    frames: list[LogLine] = []
    for line in start.after(CONTEXT):
        if frame := _FRAME.match(line.text):
            if frame[2]:
                break  # A frame with a column is Starlark's, not Python's.
            frames.append(line)
        elif line.text.startswith("Traceback ("):
            break
        else:
            outdented = bool(frames) and line.indent < frames[-1].indent
            if (_ANY_EXCEPTION if outdented else _EXCEPTION).match(line.text):
                return frames, line
    return frames, None


def _read_traceback(start: LogLine, scope: Scope) -> LogFinding | None:
    if not start.text.startswith("Traceback (most recent"):
        return None
    frames, line = _raised(start)
    if line is None:
        return None
    scope.consume(line)
    if _is_noise(line) and not scope.test:
        return carried_error(line, line.text) or SIGNAL.read(line, scope)
    finding = _exception_at(line)
    files = [file for frame in reversed(frames[-8:]) for file in files_in(frame.text)]
    finding.files = chain(finding.files, files)
    vague = len((finding.subject or "").split()) < _TELLING_WORDS and "'" not in line.text
    if finding.kind == "test" and vague and files and not scope.test:
        statement = "" if finding.subject or frames[-1].number + 1 == line.number else frames[-1].following()
        finding.place = opening(f"{basename(files[0]).partition(':')[0]} {statement}")
    return _placed(finding, line, scope)


def _read_pytest(first: LogLine, scope: Scope) -> LogFinding | None:
    if not _PYTEST_MARK.match(first.text):
        return None
    block = [first, *takewhile(lambda line: _PYTEST_MARK.match(line.text), first.after(CONTEXT))]
    scope.consume(block[-1])
    starts_with_source = _FRAME.match(first.text[1:].lstrip())
    line = next((x for x in block if starts_with_source and _EXCEPTION.match(x.text[1:].lstrip())), first)
    finding = _exception_at(line)
    nearby = chain(block[-1].after(3), first.before(min(60, first.number - scope.test_started)))
    frames = (file for other in nearby if _PYTEST_FRAME.match(other.text) for file in files_in(other.text))
    finding.files = chain(finding.files, frames)
    return _placed(finding, block[-1], scope)


def _read_exception(line: LogLine, scope: Scope) -> LogFinding | None:
    """An exception that was pasted without its traceback."""
    if line.text.startswith(("Not equal to tolerance", "Arrays are not ")) and not scope.test:
        return exception(line, f"AssertionError: {line.text}")
    if not _EXCEPTION.match(line.text) or _is_noise(line):
        return None
    return _placed(_exception_at(line), line, scope)


TRACEBACK = Recogniser(("traceback",), _read_traceback)
PYTEST_EXCEPTION = Recogniser(("e   ", "error"), _read_pytest)
EXCEPTION = Recogniser(("error", "exception", "equal"), _read_exception)
