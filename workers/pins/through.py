"""Follow a WORKSPACE as Bazel runs it, into the macros and constants of other projects, until a rule fetches XLA."""

import ast
from collections import ChainMap
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from typing import NamedTuple

from workers.pins.archives import left_out, origin_of, patching_of
from workers.pins.expressions import Constant, Evaluator, Scope
from workers.pins.model import Link, Pin
from workers.pins.projects import Projects, name_of
from workers.pins.starlark import BazelFiles, Call, loaded_names, parse
from workers.pins.urls import is_xla

_DEEPEST_CALLS = 20


@dataclass(eq=False)
class _Tree:
    """The consumer's files, or those of a project on the way."""

    files: BazelFiles
    name: str = ""
    """Empty for the consumer."""
    read: dict[str, "_File"] = field(default_factory=dict)

    def label(self, path: str) -> str:
        return f"@{self.name}//{path}" if self.name else path


@dataclass(eq=False)
class _File:
    tree: _Tree
    path: str
    scope: Scope = field(default_factory=ChainMap)
    macros: dict[str, Callable[[], "_Macro | None"]] = field(default_factory=dict)


class _Macro(NamedTuple):
    definition: ast.FunctionDef
    file: _File


class _Rule(NamedTuple):
    call: Call
    file: _File


class _Reached(Exception):
    """A rule fetches XLA. The first one decides, so the rest need not be read."""

    def __init__(self, rule: _Rule) -> None:
        self.rule = rule


def pin_through(files: BazelFiles, workspace: str, projects: Projects) -> Pin | None:
    """The pin that a WORKSPACE file arrives at. None if it has none, or needs no other project for it."""
    walk = _Walk(files, projects)
    try:
        walk.file(walk.consumer, workspace)
    except _Reached as reached:
        return walk.pin(reached.rule) if walk.opened else None
    except RecursionError:
        pass
    return None


class _Walk:
    def __init__(self, files: BazelFiles, projects: Projects) -> None:
        self.consumer = _Tree(files)
        self.opened: dict[str, tuple[str, _Tree]] = {}
        """By Bazel's name and outermost first, each project that something was loaded from."""
        self._projects = projects
        self._rules: dict[str, _Rule] = {}
        self._evaluator = Evaluator()

    def file(self, tree: _Tree, path: str) -> _File:
        if path not in tree.read:
            # Registered before it is run, so that files which load each other come to an end.
            file = tree.read[path] = _File(tree, path)
            if syntax := parse(tree.files.snapshot.text(path)):
                self._run(syntax.body, file, file.scope, depth=0)
        return tree.read[path]

    def _run(self, statements: list[ast.stmt], file: _File, scope: Scope, depth: int) -> None:
        for statement in self._evaluator.effects(statements, scope):
            match statement:  # type: ignore[exhaustive-match]
                case ast.FunctionDef(name=name):
                    file.macros[name] = partial(_Macro, statement, file)
                case ast.Expr(value=ast.Call(func=ast.Name(id="load")) as call):
                    self._load(call, file)
                case ast.Expr(value=ast.Call() as call):
                    self._call(call, file, scope, depth)

    def _load(self, call: ast.Call, file: _File) -> None:
        """Nothing is read until a name is used, so a project that the pin does not need is never opened."""
        label, names = loaded_names(call)

        @cache
        def source() -> _File | None:
            tree, path = self._locate(label, file)
            return self.file(tree, path) if tree else None

        def value(name: str) -> Constant:
            found = source()
            bound = found.scope.get(name) if found else None
            return bound() if callable(bound) else bound

        def macro(name: str) -> _Macro | None:
            found = source()
            return found.macros[name]() if found and name in found.macros else None

        for alias, name in names.items():
            file.scope[alias], file.macros[alias] = partial(value, name), partial(macro, name)

    def _call(self, call: ast.Call, file: _File, scope: Scope, depth: int) -> None:
        function = call.func.id if isinstance(call.func, ast.Name) else ""
        named = {word.arg: self._evaluator.value(word.value, scope) for word in call.keywords if word.arg}
        rule = _Rule(Call(function, named), file)
        name, origin = rule.call.text("name"), origin_of(rule.call)
        if name and origin.revision:
            if is_xla(name, origin.url):
                raise _Reached(rule)
            self._rules.setdefault(name, rule)
        elif depth < _DEEPEST_CALLS and function in file.macros and (macro := file.macros[function]()):
            parameters = [parameter.arg for parameter in macro.definition.args.args]
            defaults = self._evaluator.defaults(macro.definition, macro.file.scope)
            given = dict(zip(parameters, (self._evaluator.value(node, scope) for node in call.args), strict=False))
            self._run(
                macro.definition.body, macro.file, macro.file.scope.new_child({**defaults, **given, **named}), depth + 1
            )

    def _locate(self, label: str, origin: _File) -> tuple[_Tree | None, str]:
        """The tree and the path that a label names. No tree if it lies in a repository that may not be opened."""
        repository, absolute, rest = label.partition("//")
        repository = repository.strip("@") if absolute else ""
        if repository in self._rules:
            tree = self._open(repository)
            return tree, tree.files.resolve(f"//{rest}", "") if tree else label
        for tree, place in ((origin.tree, origin.path), (self.consumer, next(iter(self.consumer.read)))):
            if tree.files.snapshot.is_file(path := tree.files.resolve(label, place)):
                return tree, path
        return None, label

    def _open(self, repository: str) -> _Tree | None:
        if repository not in self.opened:
            origin = origin_of(self._rules[repository].call)
            if not (origin.revision and (project := self._projects.identify(repository, origin.url))):
                return None
            snapshot = self._projects.snapshot(project, origin.revision)
            self.opened[repository] = project, _Tree(BazelFiles(snapshot), name_of(project))
        return self.opened[repository][1]

    def _path_of(self, origin: _File, label: str) -> str:
        tree, path = self._locate(label, origin)
        return tree.label(path) if tree else label

    def pin(self, rule: _Rule) -> Pin:
        origin = origin_of(rule.call)
        commit = origin.revision or ""
        patching = patching_of(rule.call, partial(self._path_of, rule.file))
        links = tuple(map(self._link, list(self.opened)))
        outermost = self._rules[links[0].repository].call
        holder = self._holder(commit) or rule.file.tree.label(rule.file.path)
        rules = [rule, *(self._rules[link.repository] for link in links)]
        return Pin(
            commit=commit,
            file=links[0].file if holder.startswith("@") else holder,
            written_in=holder,
            url=origin.url,
            through=links,
            files=tuple(self.consumer.read),
            literals=tuple(filter(None, (commit, origin_of(outermost).revision, outermost.text("sha256")))),
            notes=tuple(note for each in rules for note in left_out(each.call, each.file.tree.label(each.file.path))),
            **dict(patching),
        )

    def _link(self, repository: str) -> Link:
        (project, tree), rule = self.opened[repository], self._rules[repository]
        holder = self._holder(origin_of(rule.call).revision or "") or rule.file.tree.label(rule.file.path)
        return Link(
            name=tree.name,
            commit=tree.files.snapshot.commit,
            file=holder,
            project=project,
            repository=repository,
            files=tuple(tree.read),
            **dict(patching_of(rule.call, partial(self._path_of, rule.file))),
        )

    def _holder(self, literal: str) -> str | None:
        """The outermost file in which a hash is written: the one that an update edits."""
        trees = (self.consumer, *(tree for _, tree in self.opened.values()))
        return next((tree.label(path) for tree in trees for path in tree.read if tree.files.holds(path, literal)), None)
