"""Lines of unknown tools that call themselves errors, and lines that only seem to."""

import re
from itertools import chain

from workers.diagnosis.finding import LogFinding, Recogniser, Role, Scope
from workers.diagnosis.lines import LogLine
from workers.diagnosis.names import files_in
from workers.diagnosis.recognisers.compilers import canonical, without_advice
from workers.diagnosis.recognisers.crashes import STATUS
from workers.diagnosis.recognisers.noise import is_noise
from workers.diagnosis.recognisers.stacks import stack_files
from workers.diagnosis.signature import exact, opening

_ASIDE = re.compile(
    r"\d* *\|(?: |$)|\++ (?!Timeout)|echo |##\[(?!error)|(?:INFO|DEBUG|SUBCOMMAND)\b|\[[\d,]+ / [\d,]+\] "
    r"|[IW](?:\d{4} | \S+:\d+\] )|(?:\S+: )?(?:WARNING|[Ww]arning|note)\b(?!: \w+Sanitizer)"
    r"|\S+: \w*Warning: (?!No GPU)|.{0,200}(?:Unable to register cu\w+ factory|NCCL WARN )"
)
_MARK = r"(?:[\w./+-]{1,100}: )?\[?(?i:fatal error|error|fatal|fail|failed|failure|panic)(?:\]:?|:)"
_MARKED = re.compile(rf"(?:{_MARK}|\*\* \([\w.]*Error\)) +(.+)")
_BARE_MARK = re.compile(rf"(?:{_MARK}|(?:ERROR: )?[A-Z_]{{7,}}:)$")
_EXIT_CODE = re.compile(r"(?:Process completed with exit code|step exited with non-zero status:) (\d{1,3})\b")


def is_aside(text: str) -> bool:
    """Warnings, progress, and quoted source or commands."""
    return bool(_ASIDE.match(text))


def unmarked(text: str) -> str:
    """Without a leading `error:`, which a person who pastes the line may leave out."""
    marked = _MARKED.match(text)
    return marked[1] if marked else text


def _skip_asides(line: LogLine, scope: Scope) -> None:
    quoted = scope.listing_indent is not None and line.indent >= scope.listing_indent + 4
    if quoted or is_aside(line.text):
        scope.consume(line)


def _read_error(line: LogLine, scope: Scope) -> LogFinding | None:
    if code := _EXIT_CODE.search(line.text):
        scope.exit_code = int(code[1])
    if line.text.startswith("CMake Error at "):
        return LogFinding(Role.ERROR, "analysis", line, exact(line.following()))
    text = line.text
    if _BARE_MARK.match(text) and not is_noise(below := line.following()) and not is_aside(below):
        text = f"{text} {below}"
    status, marked = STATUS.search(text), _MARKED.match(text)
    if not (status or marked or line.annotated) or is_noise(text):
        return None
    has_stack = any(later.text.lower().startswith("stacktrace:") for later in line.after(4))
    files = chain(files_in(text), stack_files(line)) if has_stack else ()
    if status:
        detail = status[0].partition(": ")[2]
        return LogFinding(Role.MENTION, "test", line, opening(status[0]), subject=detail, files=files)
    message = without_advice(unmarked(text))
    if known := canonical(message):
        return LogFinding(Role.ERROR, "compile", line, known, subject=message)
    return LogFinding(Role.MENTION, "unknown", line, exact(message), subject=message, files=files)


ASIDES = Recogniser((), _skip_asides)
ERROR = Recogniser(
    ("error", "fatal", "fail", "panic", "internal:", "unimplemented:", "_argument:", "not_found:", "_exhausted:"),
    _read_error,
)
