"""Work out the constant Starlark expressions: text, numbers and lists. Everything else is None, for unknown."""

import ast
import itertools
import json
import re
from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator

from workers.config.errors import UserError

Constant = str | int | list["Constant"] | None
Scope = ChainMap[str, Constant | Callable[[], Constant]]

# The most work for one commit's files, in characters, where each step counts as `_STEP`. Without a limit, a few lines
# that keep doubling a string would fill the memory.
_ALLOWANCE = 50_000_000
_STEP = 50
_FIELD = re.compile(r"(\{\{|\}\}|\{\w{0,64}\})")
_LAYOUT = re.compile(r"[\t\n\r]")
_PASS_THROUGH = ("Label", "list", "clean_dep", "tf_mirror_urls")


class Evaluator:
    def __init__(self) -> None:
        self._remaining = _ALLOWANCE

    def value(self, node: ast.expr, scope: Scope) -> Constant:
        """The value of an expression, or None if it is not constant."""
        self._spend(_STEP)
        match node:  # type: ignore[exhaustive-match]
            case ast.Constant(value=str() | int() as constant):
                return constant if isinstance(constant, int) or _LAYOUT.sub("", constant).isprintable() else None
            case ast.Name(id=name):
                return self._look_up(name, scope)
            case ast.Subscript(value=whole, slice=ast.Slice(lower=None, upper=ast.Constant(value=int(end)), step=None)):
                text = self.value(whole, scope)
                return text[:end] if isinstance(text, str) else None
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return [self.value(item, scope) for item in items]
            case ast.BinOp(left=left, op=ast.Add(), right=right):
                return self._add(self.value(left, scope), self.value(right, scope))
            case ast.BinOp(left=left, op=ast.Mod(), right=right):
                return self._percent(self.value(left, scope), self.value(right, scope))
            case ast.BoolOp(op=ast.Or(), values=options):
                return next(filter(None, (self.value(option, scope) for option in options)), None)
            case ast.IfExp(test=test, body=body, orelse=otherwise):
                return self.value(body if self.value(test, scope) else otherwise, scope)
            case ast.ListComp(elt=item, generators=[ast.comprehension(target=ast.Name(id=name), ifs=[]) as loop]):
                values = self.value(loop.iter, scope)
                if isinstance(values, list):
                    return [self.value(item, scope.new_child({name: value})) for value in values]
            case ast.Call(func=ast.Name(id=name), args=[argument]) if name in _PASS_THROUGH:
                return self.value(argument, scope)
            case ast.Call(func=ast.Name(id="str"), args=[argument]):
                return _as_text(self.value(argument, scope))
            case ast.Call(func=ast.Name(id="len"), args=[argument]):
                sized = self.value(argument, scope)
                return len(sized) if isinstance(sized, str | list) else None
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                known = self.value(operand, scope)
                return None if known is None else not known
            case ast.Compare(left=left, ops=[ast.Eq() | ast.NotEq() | ast.Gt() as operator], comparators=[right]):
                return _compare(self.value(left, scope), operator, self.value(right, scope))
            case ast.Call(func=ast.Attribute(value=template, attr="format")):
                fields = {str(index): self.value(argument, scope) for index, argument in enumerate(node.args)}
                fields |= {keyword.arg: self.value(keyword.value, scope) for keyword in node.keywords if keyword.arg}
                return self._format(self.value(template, scope), fields)
        return None

    def effects(self, statements: list[ast.stmt], scope: Scope) -> Iterator[ast.stmt]:
        """Carry out the assignments, and yield each statement that runs. An unknown condition takes both branches."""
        for statement in statements:
            self._spend(_STEP)
            match statement:  # type: ignore[exhaustive-match]
                case ast.Assign(targets=[ast.Name(id=name)], value=expression):
                    scope[name] = self.value(expression, scope)
                case ast.AugAssign(target=ast.Name(id=name) as target, op=ast.Add(), value=expression):
                    scope[name] = self._add(self.value(target, scope), self.value(expression, scope))
                case ast.If(test=test, body=body, orelse=otherwise):
                    known = self.value(test, scope)
                    yield from self.effects(body + otherwise if known is None else body if known else otherwise, scope)
            yield statement

    def defaults(self, function: ast.FunctionDef, scope: Scope) -> dict[str, Constant | Callable[[], Constant]]:
        """A function's parameters, with their default values where they have one."""
        names = [parameter.arg for parameter in function.args.args]
        values = (self.value(node, scope) for node in reversed(function.args.defaults))
        return dict.fromkeys(names) | dict(zip(reversed(names), values, strict=False))

    def _add(self, left: Constant, right: Constant) -> Constant:
        """Starlark's `+`, for texts and lists."""
        if not isinstance(left, list) and not isinstance(right, list):
            return self._join([left, right])
        # The known part of a list is kept, with a mark where the unknown part goes.
        parts = [side if isinstance(side, list) else [None] for side in (left, right)]
        self._spend(_STEP * sum(map(len, parts)))
        return [*parts[0], *parts[1]]

    def _look_up(self, name: str, scope: Scope) -> Constant:
        bound = scope.get(name)
        value = bound() if callable(bound) else bound
        self._spend(len(value) if isinstance(value, str) else 0)
        if isinstance(value, list):
            self._spend(sum(_STEP + (len(item) if isinstance(item, str) else 0) for item in value))
        return value

    def _percent(self, template: Constant, given: Constant) -> Constant:
        if not isinstance(template, str):
            return None
        self._spend(len(template))
        first, *rest = template.split("%s")
        values = given if isinstance(given, list) else [given]
        if len(values) != len(rest):
            return None
        return self._join([first, *itertools.chain.from_iterable(zip(values, rest, strict=True))])

    def _format(self, template: Constant, fields: dict[str, Constant]) -> Constant:
        if not isinstance(template, str):
            return None
        self._spend(len(template) + _STEP * template.count("{") + _STEP * template.count("}"))
        positions = itertools.count()

        def fill(field: str) -> Constant:
            return field[0] if field in ("{{", "}}") else fields.get(field[1:-1] or str(next(positions)))

        return self._join(fill(piece) if index % 2 else piece for index, piece in enumerate(_FIELD.split(template)))

    def _join(self, pieces: Iterable[Constant]) -> str | None:
        texts = []
        for piece in pieces:
            if not isinstance(piece, str):
                return None
            self._spend(_STEP + len(piece))
            texts.append(piece)
        return "".join(texts)

    def _spend(self, work: int) -> None:
        self._remaining -= work
        if self._remaining < 0:
            raise UserError("The Bazel files compute too much to be read; name the pin with `pin` in the config.")


def _as_text(value: Constant) -> str | None:
    """Starlark's `str`, for a text, a number or a list of texts."""
    if isinstance(value, list):
        return json.dumps(value) if all(isinstance(item, str) for item in value) else None
    return None if value is None else str(value)


def _compare(left: Constant, operator: ast.cmpop, right: Constant) -> bool | None:
    if isinstance(operator, ast.Gt):
        return left > right if isinstance(left, int) and isinstance(right, int) else None
    return None if left is None or right is None else (left == right) == isinstance(operator, ast.Eq)
