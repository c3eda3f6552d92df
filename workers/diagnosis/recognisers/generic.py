"""Lines of unknown tools that call themselves errors, and lines that only seem to."""

import re

from workers.diagnosis.finding import LogFinding, Recogniser, Role, Scope
from workers.diagnosis.lines import LogLine
from workers.diagnosis.recognisers.compilers import canonical, without_advice
from workers.diagnosis.recognisers.crashes import STATUS
from workers.diagnosis.recognisers.noise import is_noise
from workers.diagnosis.signature import exact, opening

_ASIDE = re.compile(
    r"\d* *\|(?: |$)|\++ (?!Timeout)|echo |##\[(?!error)|(?:INFO|DEBUG|SUBCOMMAND)\b|\[[\d,]+ / [\d,]+\] "
    r"|[IW](?:\d{4} | \S+:\d+\] )|(?:\S+: )?(?:WARNING|[Ww]arning|note)\b(?!: \w+Sanitizer)"
    r"|\S+: \w*Warning: (?!No GPU)|.{0,200}(?:Unable to register cu\w+ factory|NCCL WARN )"
)
_MARKED = re.compile(r"(?:[\w./+-]{1,100}: )?\[?(?i:fatal error|error|fatal|fail|failed|failure|panic)(?:\]:?|:) +(.+)")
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
    status, marked = STATUS.search(line.text), _MARKED.match(line.text)
    if not (status or marked or line.annotated) or is_noise(line.text):
        return None
    if status:
        return LogFinding(Role.MENTION, "test", line, opening(status[0]), subject=status[0].partition(": ")[2])
    message = without_advice(unmarked(line.text))
    if known := canonical(message):
        return LogFinding(Role.ERROR, "compile", line, known, subject=message)
    return LogFinding(Role.MENTION, "unknown", line, exact(message), subject=message)


ASIDES = Recogniser((), _skip_asides)
ERROR = Recogniser(
    ("error", "fatal", "fail", "panic", "internal: ", "unimplemented: ", "_argument: ", "not_found: ", "_exhausted: "),
    _read_error,
)
