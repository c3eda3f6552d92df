"""Where the consumer's C++ names a declaration of XLA. There are no types here, so this is judged from the words."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache

from bot.check.cpp_text import STRING, WORD, conditional_spans, line_at
from bot.check.declarations import Declaration, Scope, declarations

_QUALIFIER = re.compile(r"(?:(\w{0,40}(?:\(\))?\s{0,40}(?:\.|->))\s*|((?:\w+::)+))\Z")
# Within these, a name of the namespace or of the base class needs no qualifier.
_OPENS_SCOPE = re.compile(r"(?:namespace|public) ([\w:]+)(?! *=)")
_CALL = re.compile(r"\s*\(")
_BRACKET_OR_COMMA = re.compile(r"[(\[{}\]),<]")
# Every standard container and wrapper has these, so without types they say nothing about the object.
_COMMON_MEMBERS = re.compile(r"c?r?(?:begin|end)|at|back|clear|data|empty|find|front|get|ok|reset|size|status|value")
_LONGEST_QUALIFIER = 120


@dataclass(frozen=True)
class Mention:
    file: str
    line: int
    name: str
    qualifier: Scope
    receiver: str | None
    """If it follows `.` or `->`, the last word before that, in lower case and maybe empty."""
    arguments: int | None
    """None unless it is a call whose arguments can be counted."""
    conditional: bool

    @property
    def written(self) -> str:
        return "::".join((*self.qualifier, self.name))


class Mentions:
    def __init__(self, code: Mapping[str, str]) -> None:
        self._code = {path: STRING.sub('""', text) for path, text in code.items()}
        self._files: dict[str, list[str]] = defaultdict(list)
        for path, text in self._code.items():
            for word in set(WORD.findall(text)):
                self._files[word].append(path)
        self.words = frozenset(self._files)
        self._all = cache(lambda name: list(self._find(name)))
        self._conditional = cache(lambda path: conditional_spans(self._code[path]))
        self._inside = cache(lambda path: set(WORD.findall(" ".join(_OPENS_SCOPE.findall(self._code[path])))))
        self.is_own = cache(self._is_own)

    def of(self, declaration: Declaration, *, is_unique: bool) -> list[Mention]:
        """The mentions that probably mean it. `is_unique` says that nothing else in XLA has its name."""
        return [mention for mention in self._all(declaration.name) if self._means(mention, declaration, is_unique)]

    def _means(self, mention: Mention, declaration: Declaration, is_unique: bool) -> bool:
        scope = declaration.scope
        if mention.qualifier:
            if scope[-len(mention.qualifier) :] != mention.qualifier:
                return False
            return mention.qualifier == scope or not self.is_own(mention.qualifier[0])
        if mention.receiver is not None:
            if _COMMON_MEMBERS.fullmatch(mention.name):
                return False
            # `buffer->Copy` means that of PjRtBuffer, even if the consumer has a Copy of its own.
            if declaration.is_member and len(mention.receiver) > 2 and scope[-1].lower().endswith(mention.receiver):
                return is_unique or mention.file in self._files.get(scope[-1], ())
            # The file names the class, or no other class could be meant.
            fits = declaration.is_member and (is_unique or mention.file in self._files.get(scope[-1], ()))
        else:
            fits = not scope or scope[-1] in self._inside(mention.file)
        return fits and not self.is_own(mention.name)

    def _is_own(self, name: str) -> bool:
        """Whether the consumer declares the name itself, other than to override or to import it."""
        looks_declared = re.compile(rf"(?:\w|[>*&]) +{name}\b *[({{;=:,]|define {name}\b|^ *{name}[,(]", re.MULTILINE)
        files = (self._code[path] for path in self._files.get(name, ()))
        found = (it for code in files if looks_declared.search(code) for it in declarations(code).get(name, ()))
        return any(" override" not in it.text and not it.text.endswith(f"::{name}") for it in found)

    def _find(self, name: str) -> Iterator[Mention]:
        word = re.compile(rf"{name}\b(?<!\w{name})")
        for path in self._files.get(name, ()):
            code = self._code[path]
            for found in word.finditer(code):
                before = _QUALIFIER.search(code, max(0, found.start() - _LONGEST_QUALIFIER), found.start())
                yield Mention(
                    file=path,
                    line=line_at(code, found.start()),
                    name=name,
                    qualifier=tuple(before[2].split("::")[:-1]) if before and before[2] else (),
                    receiver=_last_word(before[1]) if before and before[1] else None,
                    arguments=_count_arguments(code, found.end()),
                    conditional=any(found.start() in span for span in self._conditional(path)),
                )


def _last_word(text: str) -> str:
    return "".join(re.findall("[a-z]+", text.lower())[-1:])


def _count_arguments(code: str, offset: int) -> int | None:
    if not (call := _CALL.match(code, offset)):
        return None
    depth = commas = 0
    for mark in _BRACKET_OR_COMMA.finditer(code, call.end()):
        if depth == 0 and mark[0] == ")":
            return commas + bool(code[call.end() : mark.start()].strip())
        # A comma after this may lie between a template's arguments.
        if depth == 0 and mark[0] == "<" and not re.match(r"<[\w:* ]+>", code[mark.start() : mark.start() + 80]):
            return None
        commas += depth == 0 and mark[0] == ","
        depth += (mark[0] in "([{") - (mark[0] in ")]}")
    return None
