"""Find what a CI system or a launcher put before a line, by its being common to the lines around it."""

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

NEIGHBOURS = 4
"""How many lines on each side are compared."""
_COMMON = 3
_MOST_FIELDS = 16

_CLOCK = r"\d\d:\d\d:\d\d(?:[.,]\d{1,9})?"
_DAY = r"\d{4}[-/]\d\d[-/]\d\d[T ]|(?:[A-Z][a-z]{2},? )?(?:\d\d? )?[A-Z][a-z]{2} {1,2}\d{1,4} "
# GitLab and Kubernetes name the stream after the time.
_TIME = rf"(?:{_DAY})?{_CLOCK}(?:Z(?: \d\d[OE]\+?| std(?:out|err) [FP])?|[+-]\d\d:?\d\d| UTC| GMT)?"
_RANK = r"\[[\w,:]{1,40}\]<std(?:out|err)>:"
_LEVEL = "(?: - [A-Z]{4,8} -|:)?"
# A time needs no neighbours: it is never part of a message, and programs put one before some of their lines only.
_STAMP = re.compile(rf"(?:(?:[^\t]{{1,200}}+\t){{2}})? {{0,12}}(?:{_TIME}{_LEVEL}|[\[(]{_TIME}[\])]:?)(?= |$)|{_RANK}")
_FIELD = re.compile(
    rf"(\s*+)({_TIME}{_LEVEL}(?= |$)|\[[^\[\]]{{1,120}}+\](?:<\w{{1,10}}>)?:?|\([^()]{{1,120}}+\):?(?= |$)"
    r"|\d{1,4}>|[\w./-]{1,80}+ {1,40}+[|│](?= |$)|\S{1,160}+(?!\S))"
)
# How the tools that we read begin a line. These words are theirs, however many lines share them.
_TOOL_START = (
    r"(?:ERROR|FAIL(?:ED)?|PASSED|SKIPPED|XFAIL|XPASS|TIMEOUT|FATAL)(?:: | \S+::)|(?:Error|LLVM|Fatal) \w"
    r"|Traceback \("
    r"|(?:INFO|DEBUG|WARNING|[Ww]arning|error|fatal|note|what\(\)):|E(?: {2}|$)|[IWEF](?:\d{4} | \S+:\d+\] )"
    r"|\[ *(?:RUN|OK|FAILED|PASSED|SKIPPED|DISABLED|ERROR|FAIL|[=-]{3,}) *\]|\[[\d,]+ / [\d,]+\]|##\[|::error"
    r"|File \"|In file inc|from \S+:\d|>>> |#\d+ +(?:0x|\S+::)|@ |\*\*+ |[=_!]{3,}|\++ |[\w@.+~-]*+//\w|==\d+=="
    r"|[\w./\\-]++::|[\w./\\@+~-]*\.[A-Za-z]\w{0,4}(?::\d|\(\d+\):|: +(?:In|At) )|[\w.]*(?:Error|Exception)(?::|$)"
    r"|[A-Z_]{7,}: |Check failed|RET_CHECK|terminate called|dyld\b|(?:g?make(?:\[\d+\])?|curl|collect2|ninja): "
    r"|(?:[\w./+-]*/)?ld(?:\.\w+)?: |[\w./+-]++:\(\.\w|(?:[Uu]ndefined|duplicate) (?:symbol|reference)|NVRM: "
    r"|Testing \S*//|\w++ \([\w.]++\) \.\.\."
)
_TOOLS = re.compile(rf"\s*+(?:{_TOOL_START})")
# These may be a tool's or a launcher's. They are the tool's if half of the lines that share them read so.
_MAYBE_TOOLS = re.compile(r"\s*+(?:\d* *\|(?: |$)|[^\s\d\[]\S*+ +(?:fatal|error|warning|note)\b)")
_RELAYED = re.compile(r"\s*+(?:INFO|DEBUG):\S*+(?= )")
_NUMBERED_WORD = re.compile(r"(?<![^\W_])[^\W\d_]*+\d[^\W_]*+")
_NUMBER = re.compile(r"[\W\d_]*\d[\W\d_]*[A-Za-z]?\+?")
_TAG = re.compile(r"\[.*[\]>]:?|\(.*\):?|.*[>|│]|.*\d\W*:")


class Field(NamedTuple):
    """A word or a bracket at the start of a line."""

    end: int
    gap: int
    """The width of the space before it."""
    text: str
    shape: str
    """What stays the same from line to line."""
    closes: bool
    """It ends as a label does, in a colon, a bracket or the like."""
    maybe_tools: bool


class LineStart(NamedTuple):
    text: str
    """The line without its time."""
    fields: list[Field]
    """Those before the first that is certainly a tool's."""
    reaches_tool: bool


def _shape(text: str) -> str:
    return text[-1] if text[-1] in ">|│" else "".join(_NUMBERED_WORD.sub("0", text).split())


def line_start(line: str) -> LineStart:
    """Split off the fields that could belong to a prefix."""
    while stamp := _STAMP.match(line, 0, 500):
        line = line[stamp.end() :]
    fields: list[Field] = []
    position = 0
    while len(fields) < _MOST_FIELDS:
        relayed = _RELAYED.match(line, position)
        if _TOOLS.match(line, position) and not (relayed and _TOOLS.match(line, relayed.end())):
            return LineStart(line, fields, True)
        if not (match := _FIELD.match(line, position)):
            break
        text, maybe_tools, position = match[2], bool(_MAYBE_TOOLS.match(line, position)), match.end()
        closes = (
            text[-1] in ":>|│!" or text[0] + text[-1] in ("[]", "()", "{}", "--") or line.startswith("\t", position)
        )
        fields.append(Field(position, len(match[1]), text, _shape(text), closes, maybe_tools))
    return LineStart(line, fields, False)


def _sharing(lines: Sequence[LineStart], index: int, shape: str) -> Sequence[LineStart]:
    """The nearest lines whose field at `index` has this shape, up to the first that differs."""
    return list(takewhile(lambda line: index < len(line.fields) and line.fields[index].shape == shape, lines))


def _tool_follows(line: LineStart, count: int) -> bool:
    return line.reaches_tool and len(line.fields) == count


def _is_sentence(line: LineStart, count: int) -> bool:
    """Whether these fields read as the start of a message, such as `Actual:` or `could not load:`."""
    texts = [field.text for field in line.fields[:count]]
    labelled = any(_TAG.fullmatch(text) or _NUMBER.fullmatch(text) for text in texts)
    return not labelled and (texts[0].istitle() or sum(map(str.isalpha, texts)) > 1)


def _ends_prefix(group: list[LineStart], count: int, everywhere: bool) -> bool:
    """Whether the first `count` fields of `group[0]`, which the whole group shares, are a prefix."""
    line, field = group[0], group[0].fields[count - 1]
    number, tag = _NUMBER.fullmatch(field.text), field.closes and _TAG.fullmatch(field.text)
    if (field.text == ">" and count == 1) or _STAMP.match(field.text):
        return True
    if _tool_follows(line, count) and (field.closes or number) and (everywhere or not _is_sentence(line, count)):
        return True
    # Repeats of one message have everything in common, so they count as one line.
    different = len({_NUMBERED_WORD.sub("0", other.text[:300]) for other in group})
    if different < (2 if everywhere or line.text.startswith("\t", field.end) else _COMMON):
        return bool(everywhere and tag and count == 1 and line.text[field.end :].strip())
    if field.closes:
        return True
    parting = len({other.fields[count].shape if count < len(other.fields) else "" for other in group}) > 1
    before_tool = any(_tool_follows(other, count) for other in group)
    return (parting or before_tool) if number else everywhere and before_tool


def without_prefix(line: LineStart, above: Sequence[LineStart], below: Sequence[LineStart]) -> str:
    """The line as its tool printed it. `above` and `below` are its neighbours, nearest first."""
    around, cut = len(above) + len(below), 0
    for index, field in enumerate(line.fields):
        above, below = _sharing(above, index, field.shape), _sharing(below, index, field.shape)
        group = [line, *above, *below]
        if 2 * sum(other.fields[index].maybe_tools for other in group) > len(group):
            break
        if _ends_prefix(group, index + 1, everywhere=len(group) > around):
            cut = index + 1
    if not cut:
        return line.text
    # Indentation is kept, since it marks quoted source and the frames of a traceback.
    margin = sum(max(0, field.gap - 1) for field in line.fields[:cut])
    return " " * margin + line.text[line.fields[cut - 1].end :]
