"""What can be read from C++ without parsing it."""

import re
from collections.abc import Iterator
from functools import lru_cache

_STRING = r'"(?:\\.|[^"\\\n])*"'
_COMMENT_OR_TEXT = re.compile(rf"""//[^\n]*|/\*.*?\*/|R"(\w{{0,16}})\(.*?\)\1"|{_STRING}|'\\?.'""", re.DOTALL)
_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(\w+)[ \t]*(.*)", re.MULTILINE)
_INCLUDE = re.compile(r'#[ \t]*include[ \t]*["<]([^">\n]+)[">]')
_GUARD = re.compile(r"\s*(?:#\s*pragma once\s*)?#\s*ifndef\s+(\w+)\s*#\s*define\s+\1\b")
_BODY = re.compile(r"\)(?:\s|const|override|final|noexcept|&)*\{")
_BRACE = re.compile(rf"[{{}}]|{_STRING}|'.'")
STRING = re.compile(_STRING)
WORD = re.compile(r"[A-Za-z_]\w*")


@lru_cache(1024)
def without_comments(text: str) -> str:
    """The text without its comments and raw strings. Every line keeps its number."""
    return _COMMENT_OR_TEXT.sub(lambda found: found[0] if found[0][0] in "\"'" else "\n" * found[0].count("\n"), text)


@lru_cache(1024)
def outline(text: str) -> str:
    """The code with the bodies of its functions left empty, which leaves much less to compare and to parse."""
    code, kept, position = without_comments(text), [], 0
    while body := _BODY.search(code, position):
        kept.append(code[position : body.end()])
        depth, position = 1, len(code)
        for mark in _BRACE.finditer(code, body.end()):
            if not (depth := depth + (mark[0] == "{") - (mark[0] == "}")):
                position = mark.start()
                break
    return "".join(kept) + code[position:]


def included(text: str) -> list[str]:
    """The names that a text includes."""
    return _INCLUDE.findall(text)


def includes(code: str) -> Iterator[tuple[str, int]]:
    """Each included name, with its offset."""
    for directive in _DIRECTIVE.finditer(code):
        if directive[1] == "include":
            yield from ((name, directive.start()) for name in included(directive[0]))


def conditional_spans(code: str) -> list[range]:
    """The offsets that lie under an `#if`, other than the include guard."""
    spans, starts = [], []
    guard = _GUARD.match(code)
    for directive in _DIRECTIVE.finditer(code, guard.end() if guard else 0):
        if directive[1] in ("if", "ifdef", "ifndef"):
            starts.append(directive.start())
        elif directive[1] == "endif" and starts:
            spans.append(range(starts.pop(), directive.end()))
    return spans


def without_directives(code: str) -> str:
    return _DIRECTIVE.sub("", code)


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1
