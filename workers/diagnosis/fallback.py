"""The failure of a log in which no recogniser found one: its last words, or else its exit code."""

import re
from itertools import chain, islice, takewhile

from workers.config.variables import redact
from workers.diagnosis.finding import LogFinding, Role
from workers.diagnosis.lines import LogLine, LogPage
from workers.diagnosis.matching import TIMED_OUT
from workers.diagnosis.model import Failure, Kind
from workers.diagnosis.recognisers.crashes import crash_signal, signal_message
from workers.diagnosis.recognisers.generic import is_aside, unmarked
from workers.diagnosis.recognisers.infrastructure import CANCELLED, KILLED
from workers.diagnosis.recognisers.noise import is_follow_on, is_wrapper, says_nothing
from workers.diagnosis.signature import NO_MESSAGE, exact, sign

_LAST_LINES, _CONTEXT_LINES = 8, 24
_COMPLAINT = re.compile(
    r"(?<!\b0 )(?<!\bno )(?<![\w/.-])(?:errors?|fail\w*|fatal|wrong|mismatch\w*|differ\w*|(?:un)?expected|invalid"
    r"|missing|cannot|can't|could not|unable|not|no such|bad|broke\w*|bug|incorrect|denied|regress\w*|slow\w*|too"
    r"|exceed\w*|crash\w*|assert\w*|corrupt\w*|unsupported)\b(?![/=]|\.\w|: 0\b)",
    re.IGNORECASE,
)
_CHATTER = re.compile(
    r"[\W\d]{0,20}(?:(?!missing|nothing|something|string|padding|tiling|sharding)[a-z]{2,20}ing|done|ok|finished|built"
    r"|step|elapsed|took|real|user|sys|cleanup|post job|passed|success\w*)\b"
    r"|HEAD is now at|(?:commit )?[0-9a-f]{7,40}\b|\[command\]|\S+: (?:ok|OK)$",
    re.IGNORECASE,
)
_MEASUREMENT = re.compile(r"\d ?(?:[mnuµ]s|it/s|[GT]FLOPS?|[MG]B/s)\b|\bslower\b|\btoo slow\b")
# A fence, or the end of the command that Bazel prints with --verbose_failures.
_BEFORE_OUTPUT = ("```", "# Execution platform: ")
_RUNNER_CLEANUP = ("Post job cleanup", "##[error]Process completed", "Process completed with exit code", "```")


def _statement(kind: Kind, error: str, message: str, place: str = "") -> Failure:
    return Failure(kind=kind, error=error, signature=sign(None, place, message), message=message, place=place)


def timed_out(seconds: float) -> Failure:
    """For a test that was stopped at its limit. It matches any timeout in a log."""
    return _statement("timeout", f"Timed out after {seconds:g} s", TIMED_OUT)


def from_exit_code(exit_code: int | None) -> Failure | None:
    """The failure that an exit code implies: a kill, a timeout or a crash. None for an ordinary code."""
    if exit_code in (137, -9):
        return _statement("infra", f"Killed (exit code {exit_code}), most often for lack of memory", KILLED)
    if exit_code in (143, -15):
        return _statement("infra", f"Terminated from outside (exit code {exit_code})", CANCELLED)
    if exit_code == 124:
        return _statement("timeout", "Timed out (exit code 124)", TIMED_OUT)
    if exit_code and (name := crash_signal(exit_code)):
        return _statement("crash", f"Died of {name} (exit code {exit_code})", signal_message(name))
    return None


def silence(exit_code: int | None) -> Failure:
    """The failure of a step that printed no error. Only its exit code tells it from another."""
    if exit_code is None:
        return _statement("unknown", "Failed with no error message", NO_MESSAGE)
    return _statement("unknown", f"Exit code {exit_code}, with no error message", NO_MESSAGE, f"exit {exit_code}")


def _last_lines(page: LogPage, before: int | None) -> list[LogLine]:
    """What the command printed last, newest first, without what a CI runner or a person wrote after it."""
    end = LogLine(page, page.numbers[-1] if before is None else before)
    lines = list(islice(chain([end] if before is None else [], end.before(len(page.numbers))), 400))
    for marker in _RUNNER_CLEANUP:
        cut = next((index for index, line in enumerate(lines) if line.text.startswith(marker)), None)
        lines = lines if cut is None else lines[cut + 1 :] or lines
    return list(filter(may_tell, takewhile(lambda line: not line.text.startswith(_BEFORE_OUTPUT), lines)))


def may_tell(line: LogLine) -> bool:
    """Whether the line could say why a run failed."""
    source = any(above.text.startswith('File "') and above.indent < line.indent for above in line.before(1))
    return not (source or is_follow_on(line.text) or is_aside(line.text))


def context_of(page: LogPage | None, after: int = 0, before: int | None = None) -> tuple[tuple[int, str], ...]:
    """The last lines between two line numbers, and above them those that complain, each with the line below it."""
    lines = [line for line in _last_lines(page, before) if line.number > after][::-1] if page else []
    earlier, last = lines[:-_CONTEXT_LINES], lines[-_CONTEXT_LINES:]
    complaints = [at for at, line in enumerate(earlier) if complains(line.text)][-_CONTEXT_LINES // 2 :]
    kept = [earlier[at] for at in sorted({*complaints, *(at + 1 for at in complaints)} - {len(earlier)})]
    texts = {_shortened(redact(line.shown)): line.number for line in (*kept, *last)}
    return tuple((number, text) for text, number in texts.items())


def _shortened(text: str) -> str:
    return text if len(text) <= 400 else f"{text[:250]} … {text[-150:]}"


def is_chatter(text: str) -> bool:
    return bool(_CHATTER.match(text))


def complains(text: str) -> bool:
    """Whether the line holds a word such as "wrong" or "cannot"."""
    quotes_a_title = re.match(r"HEAD is now at|[0-9a-f]{7,40} ", text)
    return bool(_COMPLAINT.search(text)) and not quotes_a_title


def last_words(page: LogPage | None, after: int = 0, before: int | None = None) -> tuple[Failure | None, bool]:
    """The line that best stands for the failure, between two line numbers, and whether it reads as a complaint."""
    every = [line for line in _last_lines(page, before)[:_LAST_LINES] if line.number > after] if page else []
    lines = [line for line in every if not is_wrapper(line.text)]
    complaints = [line for line in lines if complains(line.text)]
    telling = [line for line in complaints if not says_nothing(line.text)]
    plain = [line for line in lines[:1] if not _CHATTER.match(line.text)]
    wrappers = [line for line in every if line not in lines and complains(line.text)]
    if not (candidates := telling or complaints or plain or wrappers):
        return None, False
    key, rest = candidates[0], ""
    head = next((above for above in key.before(_LAST_LINES) if above.indent != key.indent), key)
    if head.indent < key.indent and not head.text[0].isalnum() and head.text[-1].isalpha():
        # The line is part of a paragraph that its tool wrapped, behind a bullet.
        key, rest = head, head.following(key.number - head.number)
    kind: Kind = "perf" if _MEASUREMENT.search(key.text) else "unknown"
    message = exact(unmarked(f"{key.text} {rest}")) or NO_MESSAGE
    return LogFinding(Role.MENTION, kind, key, message, continuation=rest).failure(), bool(telling)
