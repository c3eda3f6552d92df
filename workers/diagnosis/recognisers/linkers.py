"""GNU ld, gold, lld, Apple's ld, nvlink and the dynamic loader."""

import re
from collections.abc import Iterator
from itertools import chain

from workers.diagnosis.finding import LogFinding, Recogniser, Role, Scope
from workers.diagnosis.lines import LogLine
from workers.diagnosis.names import files_in, mangled_parts
from workers.diagnosis.signature import exact

_SYMBOL = re.compile(
    r"(?:(?P<undefined>[Uu]ndefined (?:hidden )?symbol:|[Uu]ndefined reference(?: to|:| due to \S+:)|Symbol not found:)"
    r"|duplicate symbol:|multiple definition of) +(?:symbol )?(?:[`'](?P<quoted>[^']+)'|(?P<bare>.+))"
)
_APPLE = re.compile(r'"(?P<quoted>[^"]+)", referenced from:')
_TRAILER = re.compile(r", version .*| \(fatal\)$|[`'\"].*|\.$|@.*")
_NO_LIBRARY = re.compile(r"(?:cannot find|unable to find library|library not found for) (-l[\w:.+-]*\w)")
_LINKER = re.compile(
    r"(?:\S{0,200}[/-])?(?:ld(?:64)?(?:\.\w{1,5})?|lld(?:-link)?|nvlink|mold)(?:-\d+)?:? +"
    r"(?:(?:fatal )?error *: |(?=cannot |.{0,300}(?:relocation |file format not|undefined version)))(.+)"
)
_LOADER = re.compile(r"(?:error while loading shared libraries|^dyld(?:\[\d+\])?): (?!warning)(.+?)(?: in /\S+)?$")
_OBJECT = re.compile(r"(?<![\w.+-])([\w+-]++(?:\.cu)?)(?:\.pic)?\.o\b")


def _name(symbol: str) -> str:
    """A symbol's qualified name. Parameters are dropped, since each tool prints them in its own way."""
    if symbol.lstrip("_").startswith("Z") and symbol.startswith("_") and (parts := mangled_parts(symbol)):
        return "::".join(parts)
    return re.sub(r"\(anonymous namespace\)::|\[abi:\w+\]", "", symbol).partition("(")[0].strip()


def _users(line: LogLine) -> Iterator[str]:
    """The source files that refer to the symbol."""
    notes = (other for other in line.after(4) if other.text.startswith(">>>"))
    headings = (other for other in line.before(1) if "in function" in other.text.lower())
    for other in chain([line], notes, headings):
        yield from files_in(other.text)
        yield from (f"{stem}.cc" for stem in _OBJECT.findall(other.text))


def symbol_error(line: LogLine, text: str) -> LogFinding | None:
    if match := _SYMBOL.search(text):
        symbol = match["quoted"] or _TRAILER.sub("", match["bare"])
        problem = "undefined" if match["undefined"] else "duplicate"
    elif match := _APPLE.match(text):
        symbol, problem = match["quoted"].removeprefix("_"), "undefined"
    else:
        return None
    name = _name(symbol)
    innermost_first = re.findall(r"\w{3,}", name.partition("<")[0].rpartition(" ")[2])[::-1]
    message = exact(f"{problem} symbol {name}")
    return LogFinding(Role.ERROR, "link", line, message, subject="", files=_users(line), symbols=innermost_first[:2])


def _read_symbol(line: LogLine, scope: Scope) -> LogFinding | None:
    return symbol_error(line, line.text)


def _read_other(line: LogLine, scope: Scope) -> LogFinding | None:
    if match := _NO_LIBRARY.search(line.text):
        return LogFinding(Role.ERROR, "link", line, exact(f"missing library {match[1]}"), symbols=[match[1][2:]])
    if (match := _LINKER.match(line.text) or _LOADER.search(line.text)) and "too many errors" not in line.text:
        return LogFinding(Role.ERROR, "link", line, exact(match[1]), subject=match[1])
    return None


SYMBOL = Recogniser(("undefined ", "symbol", "multiple def", "referenced from"), _read_symbol)
OTHER = Recogniser(("error", "ld: ", "dyld["), _read_other)
