"""What a recogniser makes of one line, before the log as a whole decides whether it counts."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import chain, islice
from typing import NamedTuple

from workers.config.variables import redact
from workers.diagnosis.lines import LogLine
from workers.diagnosis.model import Failure, Kind
from workers.diagnosis.names import files_in, symbols_in, targets_in
from workers.diagnosis.signature import basename, sign
from workers.diagnosis.tally import Tally

_SOURCE_ENDINGS = (".c", ".cc", ".cpp", ".cxx", ".cu")


class Role(Enum):
    """How much a finding says about why the run failed."""

    ERROR = auto()
    """A failure in its own right."""
    OUTCOME = auto()
    """Says that a test failed or a process died. Counts unless something else says why."""
    ACTION = auto()
    """Says which build step failed. Counts only if nothing else does."""
    MENTION = auto()
    """Reads like an error, but may have been handled, or follow from another."""
    EXHAUSTION = auto()
    """Memory or disk ran out, which explains what fails afterwards."""
    OUTAGE = auto()
    """A download, a GPU or a runner failed."""
    PROBE = auto()
    """No GPU was found, which programs often survive."""


class Action(NamedTuple):
    """A step that Bazel reported as failed. The tool's own errors follow that report."""

    owner: str = ""
    file: str = ""


@dataclass
class LogFinding:
    role: Role
    kind: Kind
    line: LogLine
    message: str
    place: str = ""
    test: str | None = None
    suite: str = ""
    unit: str = ""
    subject: str | None = None
    """The text in which to look for names, if not the whole line."""
    # These may be generators, which cost nothing for the findings that are not kept.
    files: Iterable[str] = ()
    symbols: Iterable[str] = ()
    more_symbols: Iterable[str] = ()
    """Weaker hints, such as a stack's functions. They are listed after the names in `subject`."""
    action: Action = field(default_factory=Action)
    continuation: str = ""
    """The rest of a message that goes on below the key line."""

    @property
    def signature(self) -> str:
        return sign(self.test, self.place, self.message)

    def failure(self) -> Failure:
        subject = redact(self.line.text if self.subject is None else self.subject)
        continuation = self.continuation or (self.line.following() if self.line.text.endswith(":") else "")
        files = _first(chain(self.files, files_in(subject)), 8)
        return Failure(
            kind=self.kind,
            error=redact(self.line.shown)[:1000] + redact(f" {continuation}".rstrip())[:500],
            signature=self.signature,
            excerpt=_excerpt(self.line),
            line=self.line.number,
            test=self.test,
            files=files,
            targets=_first(targets_in(redact(self.line.text)), 4),
            symbols=_first(chain(self.symbols, symbols_in(subject), self.more_symbols), 10),
            message=self.message,
            place=self.place,
            unit=_unit(files) or self.unit if self.kind == "compile" else "",
            suite=self.suite,
            owner=redact(self.action.owner)[:500],
            action_file=redact(self.action.file)[:500],
        )


def _first(names: Iterable[str], count: int) -> tuple[str, ...]:
    distinct = dict.fromkeys(redact(name) for name in islice(names, 10 * count) if 0 < len(name) <= 250)
    return tuple(distinct)[:count]


def _unit(files: tuple[str, ...]) -> str:
    names = (basename(file).partition(":")[0] for file in files)
    return next((name for name in names if name.endswith(_SOURCE_ENDINGS)), "")


def _excerpt(key: LogLine) -> str:
    lines = [*reversed(list(key.before(3))), key, *key.after(5)]
    margin = min(line.indent for line in lines)
    return "\n".join(
        (" " * min(line.indent - margin, 40) + redact(line.shown))[: 500 if line is key else 160] for line in lines
    )


@dataclass
class Scope:
    """Where in the log the reader is."""

    test: str | None = None
    test_started: int = 0
    suite: str = ""
    unit: str = ""
    listing_indent: int | None = None
    """Set within pytest's report of one failure, where deeper lines are quoted source."""
    captured: bool = False
    """Within what pytest captured of a test's output."""
    cause: str = ""
    """The exception from which the next one was raised."""
    read_until: int = 0
    exit_code: int | None = None
    passes: list[str] = field(default_factory=list)
    """Tests that the current line reports as passed."""
    action: Action = field(default_factory=Action)
    in_action: bool = False
    only_links_failed: bool | None = None
    """Every failed step so far linked something other than a build tool. None until a step fails."""
    one_target: bool = False
    first_action_end: LogLine | None = None
    """The line after the output of the first step that failed."""
    unstuck: bool = False
    """The current line withdraws the warnings that a collective is stuck."""
    tally: Tally = field(default_factory=Tally)
    gave_up: LogLine | None = None
    """Where a build tool said that it failed. The cause is above, and what follows comes from its callers."""
    succeeded: int = 0
    """The number of the last line in which a tool said that all went well."""

    def end_action(self, line: LogLine) -> None:
        """Note that this line is no longer the output of a failed step."""
        if self.in_action:
            self.first_action_end = self.first_action_end or line
        self.action, self.in_action = Action(), False

    def enter(self, test: str | None, line: LogLine) -> None:
        """Note that a test's output starts here or, with None, that it has ended."""
        self.test, self.test_started = test and redact(test)[:300], line.number
        self.listing_indent, self.captured, self.cause = None, False, ""

    def consume(self, line: LogLine) -> None:
        """Mark the log as read up to this line, so that no other recogniser reports the same text."""
        self.read_until = line.number


class Recogniser(NamedTuple):
    keywords: tuple[str, ...]
    """Lower-case words, of which a line must hold one to be read. If empty, any recogniser's keywords will do."""
    read: Callable[[LogLine, Scope], LogFinding | None]
