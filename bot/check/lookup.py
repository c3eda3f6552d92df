"""Look C++ names up in XLA's headers, parsing as few of them as possible."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import chain

from bot.check.cpp_text import WORD, outline, without_comments
from bot.check.declarations import Declaration, Scope, declarations
from bot.check.timeline import Timeline

_STATEMENT_END = re.compile(r"[;{}]|\n#")
# The word in a statement that could be the name that it declares.
_LOOKS_DECLARED = re.compile(
    r"(?:class|struct|enum|message|define|using) (?:class |\[\[.*?\]\] |[A-Z_]+\(.*?\) )?(?:[\w:]*::)?(\w+)"
    r"|[\w>*&] (\w+)(?= ?[(=]|$)|(?:^|[:,] )(\w+)(?=[(,]| =|$)",
    re.MULTILINE,
)
_PARAMETERS = re.compile(r"\((?:[^()\n]|\([^()\n]*\))*\)")


@dataclass(frozen=True)
class Symbol:
    """A name in its scope, and the header that declares it."""

    path: str
    scope: Scope
    name: str


class Lookup:
    def __init__(self, timeline: Timeline, reached: set[str]) -> None:
        """`reached` are the paths of the headers that the consumer reaches at the new pin."""
        self._timeline, self._end = timeline, timeline.last
        self.new_code = {path: timeline.text(path, self._end) for path in sorted(reached)}
        self.holders = cache(self._find_holders)

    def in_file(self, path: str, position: int) -> dict[str, list[Declaration]]:
        return declarations(self._timeline.text(path, position), proto=path.endswith(".proto"))

    def declared(self, symbol: Symbol, position: int) -> list[Declaration]:
        if stem(symbol) not in self._timeline.text(symbol.path, position):
            return []
        return [it for it in self.in_file(symbol.path, position).get(symbol.name, ()) if it.scope == symbol.scope]

    def _find_holders(self, name: str) -> list[str]:
        """The headers that the consumer reaches at the new pin, and that hold the word outside a comment."""
        word, field = re.compile(rf"{name}\b(?<!\w{name})"), f" {stem(Symbol('.proto', (), name))} = "
        return [
            path
            for path, text in self.new_code.items()
            if (name in text and word.search(without_comments(text))) or (path.endswith(".proto") and field in text)
        ]

    def at_end(self, symbol: Symbol, depth: int = 0) -> list[Declaration]:
        """Its declarations in the headers that the consumer reaches at the new pin, those of base classes included."""
        for path in chain([symbol.path], self._homes(symbol.scope, symbol.name)):
            if found := self.declared(replace(symbol, path=path), self._end):
                return found
        if not symbol.scope or depth > 3:
            return []
        # It may be inherited, or its class may have become an alias of another.
        for path in self._homes((), symbol.scope[-1]):
            for owner in self.declared(Symbol(path, symbol.scope[:-1], symbol.scope[-1]), self._end):
                for base in (*owner.bases, *WORD.findall((owner.stands_for or "").partition("<")[0])[-1:]):
                    for home in self._homes((), base):
                        for parent in self.in_file(home, self._end).get(base, ()):
                            if found := self.at_end(Symbol(home, (*parent.scope, base), symbol.name), depth + 1):
                                return found
        return []

    def _homes(self, scope: Scope, name: str) -> Iterator[str]:
        """The reached headers that seem to declare the name. Only they are worth parsing."""
        opens = re.compile(rf"(?:class|struct|enum|namespace|message|package) [^;{{]*\b{scope[-1]}\b" if scope else "")
        for path, text in self.new_code.items():
            if path.endswith(".proto"):
                if stem(Symbol(path, scope, name)) in text and opens.search(text):
                    yield path
            elif name in text and name in declared_names(text) and opens.search(text):
                yield path


@lru_cache(1024)
def statements_of(text: str) -> frozenset[str]:
    return frozenset(" ".join(statement.split()) for statement in _STATEMENT_END.split(outline(text)))


@lru_cache(1024)
def declared_names(text: str) -> frozenset[str]:
    return frozenset(names_in(statements_of(text)))


def names_in(statements: Iterable[str]) -> set[str]:
    """The words that could be the names that the statements declare."""
    return {"".join(groups) for groups in _LOOKS_DECLARED.findall(_PARAMETERS.sub("()", "\n".join(statements)))}


def stem(symbol: Symbol) -> str:
    """The word that stands for it in its file. A proto has a field where C++ has several methods."""
    is_proto = symbol.path.endswith(".proto")
    return re.sub(r"^(?:set|mutable|add|has|clear)_|_size$", "", symbol.name) if is_proto else symbol.name
