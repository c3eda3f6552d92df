"""The functions, types and members that a C++ header or a .proto file declares."""

import math
import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import tree_sitter_cpp
from tree_sitter import Language, Node, Parser

from bot.check.cpp_text import STRING, WORD, outline
from workers.config.grouping import grouped

_CPP = Language(tree_sitter_cpp.language())
DEPRECATED = re.compile(r"\[\[deprecated|ABSL_DEPRECATE")
# Macros that stand where the grammar allows no name.
_DEPRECATING_MACRO = re.compile(rf"ABSL_DEPRECATE\w*(\((?:\s*{STRING.pattern})*\s*\))?")
_ANNOTATION = re.compile(r"(?<=\s)(?<!define )(?:ABSL_|TF_(?:ATTRIBUTE_|MUST_|GUARDED|EXPORT))[A-Z_]*(?:\([^()]*\))?")
_RECORDS = ("class_specifier", "struct_specifier", "union_specifier")
_DECLARATIONS = ("declaration", "field_declaration", "function_definition", "type_definition")
_CONTAINERS = ("template_declaration", "linkage_specification", "declaration_list", "ERROR")
_MACROS = ("preproc_def", "preproc_function_def")
_NAMES = ("identifier", "field_identifier", "type_identifier")
_BRACE = re.compile(rf"\bnamespace\s+([\w:]+)\s*\{{|[{{}}]|{STRING.pattern}|'.'".encode())
_PROTO = re.compile(
    r"package\s+(?P<package>[\w.]+)|(?P<block>message|enum|oneof|service)\s+(?P<title>\w+)\s*\{|(?P<brace>[{}])"
    r"|(?P<member>\b(?P<type>[\w.]+(?:<[^>]*>)?\s+)?(?P<name>\w+)\s*=\s*-?\d+[^;{}]*);"
)
_ACCESSORS = ("{}", "set_{}", "mutable_{}", "add_{}", "has_{}", "clear_{}", "{}_size")
Scope = tuple[str, ...]


@dataclass(frozen=True)
class Declaration:
    scope: Scope
    name: str
    text: str
    """On one line, without a body."""
    is_member: bool = False
    arguments: tuple[int, float] | None = None
    """For a function, the fewest and the most that it takes."""
    bases: tuple[str, ...] = ()
    stands_for: str | None = None
    """For an alias, the other name."""

    @property
    def is_deprecated(self) -> bool:
        return "[[deprecated" in self.text

    def takes(self, count: int) -> bool:
        return self.arguments is None or self.arguments[0] <= count <= self.arguments[1]


@lru_cache(512)
def declarations(text: str, *, proto: bool = False) -> dict[str, list[Declaration]]:
    """What a file declares for others to use, by name."""
    code = outline(text)
    if proto:
        found = _in_proto(code)
    else:
        code = _DEPRECATING_MACRO.sub(lambda macro: f"[[deprecated{(macro[1] or '').replace('()', '')}]]", code)
        source = _ANNOTATION.sub("", code).encode()
        found = _in_namespaces(Parser(_CPP).parse(source).root_node, _namespaces(source))
    return grouped(found, lambda declaration: declaration.name)


def shown(overloads: list[Declaration]) -> str | None:
    """The first few, one a line."""
    return "\n".join(dict.fromkeys(it.text for it in overloads[:3])) or None


def accessors(field: str) -> list[str]:
    """The C++ methods that protoc makes for a field."""
    return [pattern.format(field) for pattern in _ACCESSORS]


def _text(node: Node | None, until: Node | None = None) -> str:
    content = (node.text or b"")[: until.start_byte - node.start_byte if until else None] if node else b""
    return " ".join(content.decode(errors="replace").split()).replace("( ", "(").rstrip(";")


def _namespaces(source: bytes) -> list[tuple[int, Scope]]:
    """The namespace from each offset on. Braces tell it, because the parser loses one that holds unknown macros."""
    changes: list[tuple[int, Scope]] = [(0, ())]
    opened: list[Scope] = [()]
    for mark in _BRACE.finditer(source):
        if mark[0].endswith(b"{"):
            opened.append((*opened[-1], *WORD.findall((mark[1] or b"").decode())))
        elif mark[0] == b"}" and len(opened) > 1:
            opened.pop()
        if opened[-1] != changes[-1][1]:
            changes.append((mark.end(), opened[-1]))
    return changes


def _in_namespaces(parent: Node, namespaces: list[tuple[int, Scope]]) -> Iterator[Declaration]:
    for node in parent.named_children:
        if node.type == "namespace_definition" or _is_container(node):
            yield from _in_namespaces(node, namespaces)
        else:
            _, scope = namespaces[bisect_right(namespaces, node.start_byte, key=lambda change: change[0]) - 1]
            yield from _declared_by(node, scope, is_member=False)


def _is_container(node: Node) -> bool:
    return node.type in _CONTAINERS or (node.type.startswith("preproc_") and node.type not in _MACROS)


def _within(parent: Node, scope: Scope, *, is_member: bool, private: bool = False) -> Iterator[Declaration]:
    for node in parent.named_children:
        if node.type == "access_specifier":
            private = node.text == b"private"
        elif not private:
            yield from _declared_by(node, scope, is_member)


def _declared_by(node: Node, scope: Scope, is_member: bool) -> Iterator[Declaration]:
    kind, name, body = node.type, _text(node.child_by_field_name("name")), node.child_by_field_name("body")
    if kind in _MACROS:
        yield Declaration((), name, _text(node, node.child_by_field_name("value")))
    elif _is_container(node):
        yield from _within(node, scope, is_member=is_member)
    elif kind in _RECORDS and body:
        clauses = (child for child in node.named_children if child.type == "base_class_clause")
        bases = re.findall(r"(\w+)\s*(?:,|$)", re.sub(r"<.*>", "", _text(next(clauses, None))))
        yield Declaration(scope, name, _text(node, body), is_member, bases=tuple(bases))
        yield from _within(body, (*scope, name), is_member=True, private=kind == "class_specifier")
    elif kind == "enum_specifier" and body:
        yield Declaration(scope, name, _text(node, body), is_member)
        is_scoped = any(child.type in ("class", "struct") for child in node.children)
        for value in body.named_children:
            label = _text(value.child_by_field_name("name"))
            yield Declaration((*scope, name), label, _text(value))
            if not is_scoped:
                yield Declaration(scope, label, _text(value), is_member)
    elif kind == "alias_declaration":
        yield Declaration(scope, name, _text(node), is_member, stands_for=_text(node.child_by_field_name("type")))
    elif kind == "using_declaration" and not _text(node).startswith("using namespace"):
        other = _text(node).removeprefix("using ")
        yield Declaration(scope, other.rpartition("::")[2], _text(node), is_member, stands_for=other)
    elif kind in _DECLARATIONS:
        if (type_node := node.child_by_field_name("type")) and type_node.child_by_field_name("body"):
            yield from _declared_by(type_node, scope, is_member)
        initializers = next((child for child in node.named_children if child.type == "field_initializer_list"), None)
        for declarator in node.children_by_field_name("declarator"):
            name, arguments = _named_by(declarator)
            if name:
                yield Declaration(scope, name, _text(node, initializers or body), is_member, arguments)


def _named_by(declarator: Node) -> tuple[str, tuple[int, float] | None]:
    """The name within a declarator, and a function's numbers of arguments. Operators and destructors have no name."""
    arguments, node = None, declarator
    while node.type not in _NAMES:
        if parameters := node.child_by_field_name("parameters"):
            kinds = [child.type for child in parameters.named_children if child.text != b"void"]
            most = math.inf if b"..." in (parameters.text or b"") else len(kinds)
            arguments = (kinds.count("parameter_declaration"), most)
        if not node.type.endswith("declarator") or not node.named_children:
            return "", None
        node = node.child_by_field_name("declarator") or node.named_children[0]
    return _text(node), arguments


def _in_proto(code: str) -> Iterator[Declaration]:
    package: Scope = ()
    blocks: list[tuple[str, str]] = []
    for found in _PROTO.finditer(code):
        scope = (*package, *(title for block, title in blocks if block == "message"))
        is_member = scope != package
        if found["package"]:
            package = tuple(found["package"].split("."))
        elif found["block"] or found["brace"] == "{":
            if found["block"] in ("message", "enum"):
                yield Declaration(scope, found["title"], f"{found['block']} {found['title']}", is_member)
            blocks.append((found["block"] or "", found["title"]))
        elif found["brace"]:
            del blocks[-1:]
        elif blocks:
            text = " ".join(found["member"].split())
            text = f"[[deprecated]] {text}" if re.search(r"deprecated\s*=\s*true", text) else text
            if blocks[-1][0] == "enum":
                yield Declaration(scope, found["name"], text, is_member)
                yield Declaration((*scope, blocks[-1][1]), found["name"], text)
            else:
                yield from (Declaration(scope, name, text, is_member=True) for name in accessors(found["name"]))
