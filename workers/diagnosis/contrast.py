"""Tell failures apart by what they print and a passing run does not. This needs no knowledge of the tool."""

import re
import zlib
from collections.abc import Iterable, Iterator
from functools import lru_cache

from workers.diagnosis.fallback import complains, is_chatter, may_tell
from workers.diagnosis.lines import LogLine, pages
from workers.diagnosis.model import Diagnosis, Failure
from workers.diagnosis.names import files_in, symbols_in
from workers.diagnosis.recognisers.generic import unmarked
from workers.diagnosis.recognisers.noise import only_says_it_failed
from workers.diagnosis.signature import exact, sign

Passing = frozenset[int]
"""Checksums of the lines that passing runs printed, and of their shapes."""
Pattern = tuple[str, ...]
"""The words of a line, with `_ANY` for each that was seen to vary."""
_ANY = "*"
_LINES_BELOW = 4
_ALARMING = re.compile("rror|RROR|ail|AIL")


@lru_cache(maxsize=4096)
def _template(text: str) -> str:
    return exact(unmarked(text))


def _marks(text: str) -> tuple[int, int]:
    """Checksums of the line itself and of its shape, which `cc -c a.c` shares with `cc -c b.c`."""
    words = _template(text).split()
    return zlib.crc32(" ".join(words).encode()), zlib.crc32(f"{words[:1]}{len(words)}".encode())


def lines_of_a_pass(blocks: Iterator[str], most: int) -> Passing:
    """So many lines each of a passing run's start, of its end, and of those that could be taken for an error."""
    lines: list[LogLine] = []
    alarming: set[str] = set()
    page = None
    for page in pages(blocks):
        if page.first_number == 1:
            lines += (LogLine(page, number) for number in page.numbers[:most])
        if len(alarming) < most and _ALARMING.search(page.block):
            numbered = enumerate(page.block.split("\n"), page.first_number)
            numbers = [number for number, line in numbered if _ALARMING.search(line)][: most - len(alarming)]
            alarming.update(LogLine(page, number).shown for number in numbers)
    lines += (LogLine(page, number) for number in page.numbers[-most:]) if page else ()
    texts = {line.shown for line in lines if may_tell(line)}
    return frozenset(mark for text in texts | alarming for mark in _marks(text))


def is_printed(failure: Failure, passing: Passing) -> bool:
    return not failure.test and _marks(failure.error)[0] in passing


@lru_cache(maxsize=256)
def contrasted(diagnosis: Diagnosis, passing: Passing) -> Diagnosis:
    """Without what passing runs print too. Where no recognised error is left, the new lines are the failure."""
    key = diagnosis.key
    new = [(number, text) for number, text in key.context if _marks(text)[0] not in passing]
    own = [failure for failure in diagnosis.failures if not is_printed(failure, passing)]
    unusual = [line for line in new if complains(line[1]) or not (_marks(line[1])[1] in passing or is_chatter(line[1]))]
    if own and not key.weak:
        # An exception outside any test, after another error, only passes that one on.
        others = [failure for failure in own[1:] if failure.test or failure.kind != "test"]
        return diagnosis.but(failures=(_signed(own[0].but(context=_details(own[0], unusual))), *others))
    lines = unusual or new
    reasons = [line for line in lines if not only_says_it_failed(line[1])]
    if not reasons:
        return diagnosis.but(failures=(key.but(context=(), weak=True), *diagnosis.failures[1:]))
    number, text = max(reasons, key=lambda line: (unmarked(line[1]) != line[1], complains(line[1])))
    if key.kind in ("unknown", "perf") or not own:
        key = Failure(kind=key.kind if own else "unknown", error=text, signature="", message=_template(text))
    elif text not in key.error:
        key = key.but(error=f"{key.error[:500]} … {text}")
    key = key.but(
        line=number,
        weak=True,
        context=tuple(lines),
        excerpt="\n".join(each for _, each in lines[:9]),
        files=tuple(dict.fromkeys((*files_in(text), *key.files)))[:8],
        symbols=tuple(dict.fromkeys((*symbols_in(text), *key.symbols)))[:10],
    )
    return diagnosis.but(failures=(_signed(key),))


def _details(error: Failure, lines: list[tuple[int, str]]) -> tuple[tuple[int, str], ...]:
    """The lines that say more than a recognised error does."""
    if error.kind == "test" and not error.test:
        # The exception may come from a program that ran the one that failed.
        return tuple(line for line in lines if line[0] < error.line)
    if error.kind == "compile" and not error.symbols:
        return tuple(line for line in lines if 0 < line[0] - error.line <= _LINES_BELOW)
    return ()


def _signed(failure: Failure) -> Failure:
    """With a checksum of the lines that its message leaves out."""
    others = sorted({_template(text) for _, text in failure.context} - {failure.message})
    checksum = f" ~{zlib.crc32(repr(others).encode()):08x}" if others else ""
    return failure.but(signature=sign(failure.test, failure.place, failure.message) + checksum)


def _words(failure: Failure) -> list[Pattern]:
    return [tuple(_template(text).split()) for _, text in failure.context]


def patterns_of(failure: Failure, repeats: Iterable[Failure]) -> tuple[Pattern, ...]:
    """The lines of a contrasted failure, less what differs in the `repeats` of that very run."""
    patterns = _words(failure)
    for repeat in repeats:
        merged = (
            max((_merged(ours, theirs) for theirs in _words(repeat)), key=_fixed, default=()) for ours in patterns
        )
        # A repeat that shares nothing is another failure, and teaches nothing about this one.
        patterns = [pattern for pattern in merged if 2 * _fixed(pattern) > len(pattern)] or patterns
    return tuple(patterns)


def _merged(ours: Pattern, theirs: Pattern) -> Pattern:
    if len(ours) != len(theirs):
        return ()
    return tuple(word if word == other else _ANY for word, other in zip(ours, theirs, strict=True))


def _fixed(pattern: Pattern) -> int:
    return len(pattern) - pattern.count(_ANY)


def fits(seen: Failure, patterns: tuple[Pattern, ...]) -> bool:
    """Whether either has all the lines of the other. A later commit may have added errors to an earlier one's."""
    lines = _words(seen)
    matches = [(pattern, line) for pattern in patterns for line in lines if _merged(pattern, line) == pattern]
    all_patterns, all_lines = {pair[0] for pair in matches} == {*patterns}, {pair[1] for pair in matches} == {*lines}
    return bool(matches) and (all_patterns or all_lines)


def prints(seen: Failure, message: str) -> bool:
    return any(_template(text) == message for _, text in seen.context)
