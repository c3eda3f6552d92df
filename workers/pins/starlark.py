"""Read Bazel files for their constants and their calls of repository rules."""

import ast
import posixpath
import re
import warnings
from collections import ChainMap
from dataclasses import dataclass, field
from functools import cache, partial

from workers.git.snapshot import Snapshot
from workers.patches.paths import parents
from workers.pins.expressions import Constant, Evaluator, Scope

WORKSPACE_FILES = ("WORKSPACE", "WORKSPACE.bazel", "WORKSPACE.bzlmod")
_ROOT_FILES = (*WORKSPACE_FILES, "MODULE.bazel", "REPO.bazel")
_LOAD = re.compile(r"^load\([^()]*\)", re.MULTILINE)
_ALIAS = re.compile(r"""\b(\w+)[ \t]*=[ \t]*(["'])""")
_LONGEST_LABEL = 1000


@dataclass(frozen=True)
class Call:
    """A call with a `name` or `module_name`, and those of its arguments that are constant."""

    function: str
    arguments: dict[str, Constant]

    def text(self, key: str) -> str:
        """A text argument, or "" if it is missing or unknown."""
        value = self.arguments.get(key)
        return value if isinstance(value, str) and value.isprintable() else ""

    def items(self, key: str) -> list[str | None]:
        """Like `scripts`, where each item must be a single line."""
        return [item if item is not None and item.isprintable() else None for item in self.scripts(key)]

    def scripts(self, key: str) -> list[str | None]:
        """A list argument; a single value counts as a list of one, and None marks what is unknown."""
        value = self.arguments.get(key, [])
        return [item if isinstance(item, str) else None for item in (value if isinstance(value, list) else [value])]


@dataclass
class Module:
    """What was read from one Bazel file."""

    path: str
    scope: Scope = field(default_factory=ChainMap)
    calls: list[Call] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    """Text assigned anywhere in the file, also inside functions."""
    sources: dict[str, None] = field(default_factory=dict)
    """The files whose values it has used, in order."""


def is_starlark(path: str) -> bool:
    """Whether it is a Bazel file that can hold a pin."""
    return path.endswith((".bzl", "MODULE.bazel")) or posixpath.basename(path) in WORKSPACE_FILES


def parse(text: str) -> ast.Module | None:
    """Starlark's syntax tree, by Python's parser. None if it is not valid."""
    # Starlark lets a plain name follow an alias in `load`. Python does not, so `a = "b"` becomes `"a=b"`.
    text = _LOAD.sub(lambda load: _ALIAS.sub(r"\2\1=", load[0]), text)
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def loaded_names(load: ast.Call) -> tuple[str, dict[str, str]]:
    """The label in a `load`, and the name there of each name that it binds."""
    values = (node.value for node in load.args if isinstance(node, ast.Constant))
    label, *symbols = [value for value in values if isinstance(value, str) and value.isprintable()] or [""]
    return label, {symbol.partition("=")[0]: symbol.rpartition("=")[2] for symbol in symbols}


class BazelFiles:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.unreadable: list[str] = []
        self._modules: dict[str, Module] = {}
        self._evaluator = Evaluator()

    def module(self, path: str) -> Module:
        """Read a file, once. One that cannot be parsed is empty, and is listed in `unreadable`."""
        if path not in self._modules:
            # Registered before it is read, so that files which load each other come to an end.
            module = self._modules[path] = Module(path)
            tree = parse(self.snapshot.text(path))
            try:
                self._read(tree.body if tree else [], module, module.scope)
            except RecursionError:
                tree = None
            if tree is None:
                self.unreadable.append(path)
        return self._modules[path]

    def holds(self, path: str, literal: str) -> bool:
        """Whether a hash is written in a file, outside its comments."""
        return any(literal.lower() in line.partition("#")[0] for line in self.snapshot.text(path).lower().split("\n"))

    def root(self, path: str) -> str:
        """The folder of the workspace that holds `path`."""
        return self._nearest(path, _ROOT_FILES)

    def resolve(self, label: str, origin: str) -> str:
        """The path of a label written in `origin`. A label of another repository stays as it is."""
        if len(label) > _LONGEST_LABEL:
            return label[:_LONGEST_LABEL]
        repository, absolute, rest = label.partition("//")
        if not absolute:
            # In `load` it is relative to the file's package; in a rule, to whichever file called the macro.
            folders = (posixpath.dirname(origin), self._nearest(origin, ("BUILD", "BUILD.bazel")), self.root(origin))
            paths = [posixpath.join(folder, label.removeprefix(":")) for folder in folders]
            return next(filter(self.snapshot.is_file, paths), paths[0])
        package, _, name = rest.partition(":")
        path = posixpath.join(self.root(origin), package, name or posixpath.basename(package))
        own = repository.strip("@") == "" or (repository.strip("@") != "xla" and self.snapshot.is_file(path))
        return path if own else label

    def _nearest(self, path: str, markers: tuple[str, ...]) -> str:
        """The nearest folder above `path` that holds one of `markers`, or else the top one."""
        entries = self.snapshot.entries
        return next((folder for folder in parents(path) for name in markers if f"{folder}/{name}" in entries), "")

    def _read(self, statements: list[ast.stmt], module: Module, scope: Scope) -> None:
        functions = []
        for statement in self._evaluator.effects(statements, scope):
            match statement:  # type: ignore[exhaustive-match]
                case ast.Assign(targets=[ast.Name(id=name)]):
                    if isinstance(assigned := scope[name], str) and assigned.isprintable():
                        module.variables[name] = assigned
                case ast.Expr(value=ast.Call(func=ast.Name(id="load")) as call):
                    self._bind(call, module)
                case ast.Expr(value=ast.Call() as call):
                    self._record(call, module, scope)
                case ast.FunctionDef():
                    functions.append(statement)
        # A function sees the names that are assigned below it too.
        for function in functions:
            self._read(function.body, module, scope.new_child(self._evaluator.defaults(function, scope)))

    def _record(self, call: ast.Call, module: Module, scope: Scope) -> None:
        if any(keyword.arg in ("name", "module_name") for keyword in call.keywords):
            arguments = {word.arg: self._evaluator.value(word.value, scope) for word in call.keywords if word.arg}
            module.calls.append(Call(call.func.id if isinstance(call.func, ast.Name) else "", arguments))

    def _bind(self, load: ast.Call, module: Module) -> None:
        label, names = loaded_names(load)
        path = self.resolve(label, module.path)
        for alias, name in names.items():
            module.scope[alias] = cache(partial(self._loaded, path, name, module))

    def _loaded(self, path: str, name: str, user: Module) -> Constant:
        if not self.snapshot.is_file(path):
            return None
        source = self.module(path)
        bound = source.scope.get(name)
        value = bound() if callable(bound) else bound
        user.sources[path] = None
        return value
