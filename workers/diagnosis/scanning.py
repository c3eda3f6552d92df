"""Walk a log once, offering the few lines that hold a keyword to the recognisers."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import BinaryIO

from workers.config.variables import redact
from workers.diagnosis.finding import LogFinding, Recogniser, Role, Scope
from workers.diagnosis.lines import LogLine, LogPage, pages
from workers.diagnosis.matching import shows
from workers.diagnosis.model import Failure
from workers.diagnosis.reading import read_blocks
from workers.diagnosis.recognisers import RECOGNISERS
from workers.diagnosis.recognisers.hangs import STUCK
from workers.diagnosis.tally import Tally

_KEPT_PER_ROLE = 60


def _readers_by_keyword(recognisers: Sequence[Recogniser]) -> dict[bytes, int]:
    """For each keyword, a bit mask of the recognisers that want it, by their index."""
    readers: dict[bytes, int] = {}
    for index, recogniser in enumerate(recognisers):
        for keyword in recogniser.keywords:
            readers[keyword.encode()] = readers.get(keyword.encode(), 0) | 1 << index
    return readers


def _offers(page: LogPage, readers_by_keyword: dict[bytes, int]) -> Iterator[tuple[int, int]]:
    """The lines that hold a keyword, each with its mask of recognisers. Substring search is far faster than `re`."""
    text = page.block.encode().lower() + b"\n"
    readers_by_end: dict[int, int] = {}
    for keyword, readers in readers_by_keyword.items():
        end = 0
        while (start := text.find(keyword, end)) >= 0:
            end = text.index(b"\n", start)
            readers_by_end[end] = readers_by_end.get(end, 0) | readers
    number, counted = page.first_number, 0
    for end in sorted(readers_by_end):
        number, counted = number + text.count(b"\n", counted, end), end
        yield number, readers_by_end[end]


def _recognise(line: LogLine, recognisers: Sequence[Recogniser], readers: int, scope: Scope) -> LogFinding | None:
    for index, recogniser in enumerate(recognisers):
        if readers >> index & 1 or not recogniser.keywords:
            finding = recogniser.read(line, scope)
            if finding or scope.read_until >= line.number:
                return finding
    return None


@dataclass
class Scan:
    """What one pass over a log keeps."""

    watch: Sequence[Failure]
    found: dict[Role, dict[str, Failure]] = field(default_factory=lambda: {role: {} for role in Role})
    """By signature, in the order of the log."""
    passed_tests: dict[str, None] = field(default_factory=dict)
    scope: Scope = field(default_factory=Scope)
    last_recognised: deque[int] = field(default_factory=lambda: deque(maxlen=20))
    """The line numbers of the latest findings, even of those that were dropped as repeats."""
    last_page: LogPage | None = None
    """The last page that is not blank."""

    @property
    def binary(self) -> bool:
        sample = self.last_page.block[:2000] if self.last_page else ""
        return sample.count("\ufffd") + sample.count("\0") > len(sample) / 10

    @property
    def running(self) -> str | None:
        """The test that has started and not ended, if the log shows one."""
        return self.scope.test or next(iter(self.scope.tally.running), None)

    def of(self, *roles: Role) -> list[Failure]:
        return sorted((failure for role in roles for failure in self.found[role].values()), key=lambda f: f.line)

    def is_watched(self, failure: Failure | LogFinding) -> bool:
        return any(shows(failure, target) for target in self.watch)

    def add(self, finding: LogFinding) -> None:
        self.last_recognised.append(finding.line.number)
        finding.test = finding.test or (self.running if finding.kind == "timeout" else self.scope.test)
        finding.suite = self.scope.suite
        if finding.kind in ("compile", "link"):
            finding.action = self.scope.action
        if self.scope.captured and finding.role is Role.ERROR:
            finding.role = Role.MENTION
        kept, signature = self.found[finding.role], finding.signature
        if finding.role is Role.MENTION:
            self._make_room(kept, signature)
        if signature not in kept and (len(kept) < _KEPT_PER_ROLE or self._is_first_match(finding, kept)):
            kept[signature] = finding.failure()

    def _make_room(self, mentions: dict[str, Failure], signature: str) -> None:
        """Drop the oldest mention if the list is full. The latest matter most: the program survived the others."""
        mentions.pop(signature, None)
        if len(mentions) >= _KEPT_PER_ROLE:
            mentions.pop(next((key for key, kept in mentions.items() if not self.is_watched(kept)), ""), None)

    def _is_first_match(self, finding: LogFinding, kept: dict[str, Failure]) -> bool:
        matched = [target for target in self.watch if shows(finding, target)]
        if len(kept) < 2 * _KEPT_PER_ROLE:
            return bool(matched)
        return any(not any(shows(failure, target) for failure in kept.values()) for target in matched)

    def add_pass(self, test: str) -> None:
        self.scope.tally.passes.add(redact(test)[:300])
        # Drop the errors that this test printed: it passed, so it expected them.
        started = self.scope.test_started
        for kept in self.found.values():
            while kept and (last := next(reversed(kept.values()))).test == test and last.line > started > 0:
                kept.popitem()

    def drop_stuck_warnings(self) -> None:
        for kept in (self.found[Role.ERROR], self.found[Role.MENTION]):
            for signature in [key for key, f in kept.items() if f.kind == "timeout" and f.message.startswith(STUCK)]:
                del kept[signature]


def scan(stream: BinaryIO, watch: Sequence[Failure], recognisers: Sequence[Recogniser] = RECOGNISERS) -> Scan:
    """Read a log to its end."""
    return scan_blocks(read_blocks(stream), watch, recognisers)


def scan_blocks(blocks: Iterator[str], watch: Sequence[Failure], recognisers: Sequence[Recogniser]) -> Scan:
    """`scan`, for a log that is already text."""
    tally = Tally(watch)
    result = Scan(watch, passed_tests=tally.passes.kept, scope=Scope(tally=tally))
    scope, readers_by_keyword = result.scope, _readers_by_keyword(recognisers)
    for page in pages(blocks):
        if page.block.strip():
            result.last_page = page
        for number, readers in _offers(page, readers_by_keyword):
            unread = number > scope.read_until
            if unread and (finding := _recognise(LogLine(page, number), recognisers, readers, scope)):
                result.add(finding)
            while scope.passes:
                result.add_pass(scope.passes.pop())
            if scope.unstuck:
                scope.unstuck = False
                result.drop_stuck_warnings()
    return result
