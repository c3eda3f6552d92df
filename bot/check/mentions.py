"""Where the consumer's C++ names a declaration of XLA. There are no types here, so this is judged from the words."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache

from bot.check.cpp_text import STRING, WORD, conditional_spans, line_at
from bot.check.declarations import Declaration, Scope

# These three read backward from a name, so they are matched against reversed text.
_QUALIFIER = re.compile(r"\s*(?:\.|>-)\s*(?:\)\()?_?(?P<receiver>[a-zA-Z]*)|(?P<scopes>(?:::\w+)+)")
_TYPE = re.compile(r"\s+(?!(?:nruter|wen|esle|esac|worht)\b)(?:(?P<keyword>ssalc|tcurts|mune|gnisu|enifed)\b|[*&>]*\w)")
_TESTED_FOR = re.compile(r"[ \t(]+(?:fedn?fi[ \t]*#|denifed\b)")
_REST_OF_DECLARATION = re.compile(r"[^;{]*")
# Within these, a name of the namespace or of the base class needs no qualifier.
_OPENS_SCOPE = re.compile(r"(?:namespace|public) ([\w:]+)(?! *=)")
_NAMESPACE = re.compile(r"\bnamespace ([\w:]+)\s*\{")
_IF_ABSENT = re.compile(r"\s*#\s*(?:ifndef|if\s*!\s*defined)\b")
_ERROR = re.compile(r"#\s*error\b")
_CALL = re.compile(r"\s*\(")
_BRACKET_OR_COMMA = re.compile(r"[(\[{}\]),<]")
# Every standard container and wrapper has these, so without types they say nothing about the object.
_COMMON_MEMBERS = re.compile(r"c?r?(?:begin|end)|at|back|clear|data|empty|find|front|get|ok|reset|size|status|value")
_LONGEST_QUALIFIER, _LONGEST_HEAD = 120, 1000


@dataclass(frozen=True)
class Mention:
    """Few become findings, so most of what there is to know is worked out only on demand."""

    file: str
    code: str
    offset: int
    name: str
    qualifier: Scope
    receiver: str | None
    """If it follows `.` or `->`, the word before that, in lower case and maybe empty."""

    @property
    def written(self) -> str:
        return "::".join((*self.qualifier, self.name))

    @property
    def line(self) -> int:
        return line_at(self.code, self.offset)

    @property
    def arguments(self) -> int | None:
        """None unless it is a call whose arguments can be counted."""
        return _count_arguments(self.code, self.offset + len(self.name))

    @property
    def condition(self) -> range:
        """The innermost `#if` that it lies in, up to its `#endif`. Empty if there is none."""
        return next((span for span in conditional_spans(self.code) if self.offset in span), range(0))

    @property
    def conditional(self) -> bool:
        return bool(self.condition)

    @property
    def is_optional(self) -> bool:
        """Whether it only asks if a macro is defined, and builds either way."""
        if not _TESTED_FOR.match(_backward(self.code, self.offset)):
            return False
        condition = self.condition
        return not _ERROR.search(self.code, condition.start, condition.stop)

    @property
    def declares(self) -> bool:
        """Whether it declares the name for other files to use. A local variable and an override do not."""
        if not (before := _TYPE.match(_backward(self.code, self.offset))):
            return False
        rest = _REST_OF_DECLARATION.findall(self.code[self.offset + len(self.name) : self.offset + _LONGEST_HEAD])[0]
        is_field = self.file.endswith(".h") and rest[:2] in ("", " =")
        return bool(before["keyword"]) or is_field or (rest.startswith("(") and " override" not in rest)


class Mentions:
    def __init__(self, code: Mapping[str, str]) -> None:
        self._code = {path: STRING.sub('""', text) for path, text in code.items()}
        self._files: dict[str, list[str]] = defaultdict(list)
        for path, text in self._code.items():
            for word in set(WORD.findall(text)):
                self._files[word].append(path)
        self.words = frozenset(self._files)
        self._all = cache(lambda name: list(self._find(name)))
        self._inside = cache(lambda path: set(WORD.findall(" ".join(_OPENS_SCOPE.findall(self._code[path])))))
        self.is_own = cache(lambda name: any(mention.declares for mention in self._all(name)))

    def of(self, declaration: Declaration, *, is_unique: bool) -> list[Mention]:
        """The mentions that probably mean it. `is_unique` says that nothing else in XLA has its name."""
        return [mention for mention in self._all(declaration.name) if self._means(mention, declaration, is_unique)]

    def has_fallback(self, declaration: Declaration) -> bool:
        """Whether the consumer opens XLA's namespace under `#ifndef`, to define it for the versions that lack it."""
        for mention in self._all(declaration.name):
            # Finding the condition reads the whole file, so it comes last.
            is_forward = mention.code.startswith(";", mention.offset + len(mention.name))
            if is_forward or not mention.declares or not (condition := mention.condition):
                continue
            lead = mention.code[condition.start : mention.offset]
            in_scope = tuple(WORD.findall(" ".join(_NAMESPACE.findall(lead)))) == declaration.scope
            if _IF_ABSENT.match(lead) and in_scope:
                return True
        return False

    def _means(self, mention: Mention, declaration: Declaration, is_unique: bool) -> bool:
        scope = declaration.scope
        if mention.is_optional:
            return False
        if mention.qualifier:
            if scope[-len(mention.qualifier) :] != mention.qualifier:
                return False
            return mention.qualifier == scope or not self.is_own(mention.qualifier[0])
        if mention.receiver is not None:
            if _COMMON_MEMBERS.fullmatch(mention.name):
                return False
            # The file names the class, or no other class could be meant.
            fits = declaration.is_member and (is_unique or mention.file in self._files.get(scope[-1], ()))
            # `buffer->Copy` means that of PjRtBuffer, even if the consumer has a Copy of its own.
            if fits and len(mention.receiver) > 2 and scope[-1].lower().endswith(mention.receiver):
                return True
        else:
            fits = not scope or scope[-1] in self._inside(mention.file)
        return fits and not self.is_own(mention.name)

    def _find(self, name: str) -> Iterator[Mention]:
        word = re.compile(rf"{name}\b(?<!\w{name})")
        for path in self._files.get(name, ()):
            code = self._code[path]
            for found in word.finditer(code):
                before = _QUALIFIER.match(_backward(code, found.start()))
                scopes, receiver = before.group("scopes", "receiver") if before else (None, None)
                qualifier = tuple(scopes[::-1].split("::")[:-1]) if scopes else ()
                yield Mention(path, code, found.start(), name, qualifier, receiver and receiver[::-1].lower())


def _backward(code: str, offset: int) -> str:
    return code[max(0, offset - _LONGEST_QUALIFIER) : offset][::-1]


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
