"""Functions, types and members that the consumer names, and that XLA removed, renamed, changed or deprecated.

Only the headers that the consumer reaches are compared, and of those only the ones are parsed in which a statement
with one of the consumer's words has gone.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from bot.check.cpp_text import WORD, included, without_comments
from bot.check.declarations import DEPRECATED, Declaration, accessors, shown
from bot.check.headers import Header, reachable
from bot.check.lookup import Lookup, Symbol, declared_names, names_in, statements_of, stem
from bot.check.mentions import Mention, Mentions
from bot.check.model import Finding
from bot.check.timeline import Timeline
from workers.git.errors import GitError

_HEADERS = (".h", ".proto")
_OWN_MACROS = ("XLA_", "TF_", "TSL_", "PJRT_")
_ADVICE = re.compile(r"\b[Uu]se `?([\w:]*(?:[A-Z_]|::)[\w:]*)")


class Symbols:
    def __init__(self, timeline: Timeline, mentions: Mentions, old: Iterable[str], new: Iterable[str]) -> None:
        """`old` and `new` are the names that the consumer includes at each end."""
        self._timeline, self._mentions, self._end = timeline, mentions, timeline.last
        self._old, self._new = reachable(old, timeline, 0), reachable(new, timeline, self._end)
        self._lookup = Lookup(timeline, self._new)

    def findings(self) -> list[Finding]:
        found = [finding for symbol in self._touched() for finding in self._changes(symbol)]
        gone = {finding.name.rpartition("::")[2] for finding in found if finding.certain}
        elsewhere = self._still_written(gone)
        found = [it.but(certain=False) if it.name.rpartition("::")[2] in elsewhere else it for it in found]
        return [*found, *self._deprecations()]

    def _touched(self) -> Iterator[Symbol]:
        """What the consumer may name, and whose declaration is in none of the headers that it reaches any more."""
        timeline, end = self._timeline, self._end
        changed = {path for path in self._old | self._new if timeline.blob(path, 0) != timeline.blob(path, end)}
        arrived = frozenset[str]().union(*(statements_of(timeline.text(path, end)) for path in changed - self._old))
        for path in sorted(changed & self._old):
            gone = statements_of(timeline.text(path, 0)) - statements_of(timeline.text(path, end)) - arrived
            for name in sorted(self._named_in(gone, path)):
                found = self._lookup.in_file(path, 0).get(name, ())
                yield from dict.fromkeys(Symbol(path, it.scope, name) for it in found)

    def _named_in(self, statements: Iterable[str], path: str) -> set[str]:
        names = names_in(statements)
        if path.endswith(".proto"):
            names.update(*[accessors(name) for name in names])
        return names & self._mentions.words

    def _changes(self, symbol: Symbol) -> Iterator[Finding]:
        before = self._lookup.declared(symbol, 0)
        if not self._mentions.of(before[0], is_unique=True):
            return
        if after := self._lookup.at_end(symbol):
            yield from self._other_arguments(symbol, before, after)
            return
        # The members of a class that has gone are not worth a finding each.
        if before[0].is_member and not self._lookup.at_end(Symbol(symbol.path, symbol.scope[:-1], symbol.scope[-1])):
            return
        # A macro such as LOG that is not named as XLA's own is now Abseil's.
        if self._is_generated(symbol) or (before[0].text.startswith("#") and not symbol.name.startswith(_OWN_MACROS)):
            return
        if self._mentions.has_fallback(before[0]):
            return
        is_unique = not self._lookup.holders(symbol.name)
        if not (mentions := self._mentions.of(before[0], is_unique=is_unique)):
            return
        lost, heir = self._follow(symbol)
        after = self._lookup.declared(heir, self._end) if heir else []
        for mention in mentions:
            if heir and (heir.scope, heir.name) == (symbol.scope, symbol.name):
                before = after = []
                new_name, detail = None, f"moved to `{Header.at(heir.path).name}`, which must now be included"
            else:
                new_name = _spelt(heir, symbol, mention) if heir else _advised(before)
                detail = f"was {'renamed to' if heir else 'removed; use'} `{new_name}`" if new_name else "was removed"
            certain = is_unique and mention.qualifier == symbol.scope != () and not mention.conditional
            certain = certain and not self._mentions.is_own(symbol.name)
            yield self._finding(mention, lost, detail, before, after).but(replacement=new_name, certain=certain)

    def _is_generated(self, symbol: Symbol) -> bool:
        """Whether TableGen now writes it into its header, as it does `createXPass` for `def XPass`."""
        outputs = (name for name in included(self._timeline.text(symbol.path, self._end)) if name.endswith(".h.inc"))
        sources = (Header(name.replace(".h.inc", ".td")).text(self._timeline, self._end) for name in outputs)
        return any(symbol.name.removeprefix("create") in WORD.findall(source) for source in sources)

    def _other_arguments(
        self, symbol: Symbol, before: list[Declaration], after: list[Declaration]
    ) -> Iterator[Finding]:
        """The calls with a number of arguments that it took, and no longer does."""
        if {it.arguments for it in before} <= {it.arguments for it in after}:
            return
        for mention in self._mentions.of(before[0], is_unique=len(self._lookup.holders(symbol.name)) == 1):
            if (count := mention.arguments) is not None and _takes(before, count) and not _takes(after, count):
                lost = self._first_without(symbol, 0, lambda found: _takes(found, count))
                detail = f"no longer takes {count} argument{'s' * (count != 1)}"
                yield self._finding(mention, lost, detail, [it for it in before if it.takes(count)], after)

    def _finding(
        self, mention: Mention, lost: int | None, detail: str, before: list[Declaration], after: list[Declaration]
    ) -> Finding:
        return Finding(
            kind="symbol",
            name=mention.written,
            file=mention.file,
            line=mention.line,
            commit=self._timeline.causes[lost] if lost else None,
            detail=detail,
            before=shown(before),
            after=shown(after),
        )

    def _first_without(self, symbol: Symbol, start: int, holds: Callable[[list[Declaration]], bool]) -> int | None:
        """A position after `start` at which its declarations cease to be as `holds` says."""
        return self._timeline.first_change(symbol.path, start, lambda at: not holds(self._lookup.declared(symbol, at)))

    def _follow(self, symbol: Symbol) -> tuple[int | None, Symbol | None]:
        """Where the consumer lost it, and what it has become by the new pin, through moves and renames."""
        current, position, renamed_at, moved_at = symbol, 0, None, None
        while lost := self._first_without(current, position, bool):
            heir = self._heir(current, lost)
            moved_at = moved_at or lost
            if heir is None or (heir.scope, heir.name) != (symbol.scope, symbol.name):
                renamed_at = renamed_at or lost
            if heir is None:
                return renamed_at, None
            current, position = heir, lost
        return renamed_at or moved_at, current if current != symbol else None

    def _heir(self, symbol: Symbol, lost: int) -> Symbol | None:
        """What the commit put in its place: the same elsewhere, or a new declaration that differs only in its name."""
        timeline, was = self._timeline, self._lookup.declared(symbol, lost - 1)
        others = [path for path in timeline.changed_at(lost) if path.endswith(_HEADERS) and path != symbol.path]
        others = [path for path in others if symbol.name in declared_names(timeline.text(path, lost))]
        for path in others:
            if self._lookup.declared(moved := replace(symbol, path=path), lost):
                return moved
        shapes = {_shape(it) for it in was}
        fitting = set()
        for path in (symbol.path, *others):
            old = {(it.scope, name) for name, found in self._lookup.in_file(path, lost - 1).items() for it in found}
            for name, found in self._lookup.in_file(path, lost).items():
                new = (it for it in found if (it.scope, name) not in old and _shape(it) in shapes)
                fitting |= {
                    Symbol(path, it.scope, name) for it in new if name == symbol.name or it.scope == symbol.scope
                }
        if symbol.path.endswith(".proto"):
            prefix, _, suffix = symbol.name.partition(stem(symbol))
            fitting = {it for it in fitting if it.name == prefix + stem(it) + suffix}
        return fitting.pop() if len(fitting) == 1 else None

    def _still_written(self, names: set[str]) -> set[str]:
        """Those of the names that any header of XLA still holds at the new pin, or anything that generates one."""
        timeline, words = self._timeline, set[str]()
        with suppress(GitError):
            for path in dict(timeline.xla.grep(timeline.commits[-1], names, "-w", globs=("*.h", "*.proto", "*.td"))):
                words.update(WORD.findall(without_comments(timeline.text(path, self._end))))
        return names & words

    def _deprecations(self) -> Iterator[Finding]:
        for path in (path for path, text in self._lookup.new_code.items() if DEPRECATED.search(text)):
            for name in sorted(self._marked_names(path, self._end)):
                declared = self._lookup.in_file(path, self._end).get(name, ())
                for symbol in dict.fromkeys(Symbol(path, it.scope, name) for it in declared if it.is_deprecated):
                    yield from self._deprecated_mentions(symbol)

    def _marked_at(self, symbol: Symbol) -> int | None:
        if any(it.is_deprecated for it in self._lookup.declared(symbol, 0)):
            return None
        path = symbol.path
        return self._timeline.first_change(path, 0, lambda at: symbol.name in self._marked_names(path, at))

    def _deprecated_mentions(self, symbol: Symbol) -> Iterator[Finding]:
        overloads = self._lookup.declared(symbol, self._end)
        for mention in self._mentions.of(overloads[0], is_unique=len(self._lookup.holders(symbol.name)) == 1):
            meant = [it for it in overloads if mention.arguments is None or it.takes(mention.arguments)]
            if meant and all(it.is_deprecated for it in meant):
                marked, advice = self._marked_at(symbol), _advised(meant)
                detail = f"is deprecated; use `{advice}`" if advice else "is deprecated"
                yield self._finding(mention, marked, detail, [], meant).but(kind="deprecated", replacement=advice)

    def _marked_names(self, path: str, position: int) -> set[str]:
        """The consumer's words that a header marks as deprecated. Parsing each version is too slow for a warning."""
        return self._named_in(filter(DEPRECATED.search, statements_of(self._timeline.text(path, position))), path)


def _shape(declaration: Declaration) -> str:
    """The declaration without its name."""
    if declaration.arguments is None and (field := re.fullmatch(r"(\S+ )\w+( = \d+)", declaration.text)):
        return field[1] + field[2]
    return re.sub(rf"\b{declaration.name}\b", "", declaration.text).replace(" ", "")


def _takes(overloads: list[Declaration], count: int) -> bool:
    return any(it.takes(count) for it in overloads)


def _advised(overloads: list[Declaration]) -> str | None:
    """What a declaration itself says to use: the name that it is an alias of, or the one in its deprecation."""
    advice = _ADVICE.search(overloads[0].text)
    return advice[1] if advice else overloads[0].stands_for


def _spelt(heir: Symbol, symbol: Symbol, mention: Mention) -> str:
    """The new name, qualified as the old one was if it is in the same scope."""
    return "::".join((*(mention.qualifier if heir.scope == symbol.scope else heir.scope), heir.name))
