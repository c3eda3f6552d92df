"""A StableHLO program as a list of operations that can be cut, read from MLIR's generic text.

That text is the same in every release of jaxlib, which the Python bindings and their passes are not.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

_OPERATION = re.compile(r'(?:(%[\w.$-]+)(?::(\d+))? = )?"([\w.]+)"\(([^)]*)\)(.*)')
_TYPE = re.compile(r"tensor<[^<>]*(?:<[^<>]*>)?[^<>]*>|!\w+\.\w+|tuple<.*>")
_ARGUMENT = re.compile(rf"(%[\w.$-]+): ({_TYPE.pattern})")
_numbers = itertools.count()


@dataclass(frozen=True)
class Value:
    name: str
    type: str


@dataclass(frozen=True)
class Block:
    arguments: tuple[Value, ...]
    operations: tuple[Operation, ...]
    returned: tuple[Value, ...]

    def walk(self) -> Iterator[Operation]:
        for operation in self.operations:
            yield operation
            for block in operation.blocks:
                yield from block.walk()

    def used(self) -> set[Value]:
        """Its own values that are read, and those that it reads from outside."""
        return {*self.returned, *(value for operation in self.operations for value in operation.used())}


@dataclass(frozen=True)
class Operation:
    name: str
    results: tuple[Value, ...]
    operands: tuple[Value, ...]
    properties: str = ""
    blocks: tuple[Block, ...] = ()
    attributes: str = ""

    def used(self) -> set[Value]:
        return {*self.operands, *(value for block in self.blocks for value in block.used())}


def fresh(kind: str) -> Value:
    return Value(f"%v{next(_numbers)}", kind)


def parse(text: str) -> Block:
    """The function `main`, with every call replaced by what it calls."""
    lines = (line.strip() for line in text.splitlines())
    module = next(line for line in lines if line.startswith('"builtin.module"'))
    functions = {}
    for function in _read_operation(module, lines, {}).blocks[0].operations:
        if named := re.search(r'sym_name = "([^"]*)"', function.properties + function.attributes):
            functions[named[1]] = function.blocks[0] if function.blocks else None
    main = functions["main"]
    assert main
    return _inlined(main, functions)


def _read_operation(line: str, lines: Iterator[str], names: dict[str, Value]) -> Operation:
    found = _OPERATION.fullmatch(line)
    assert found, line[:100]
    result, _, name, operands, rest = found.groups()
    properties, blocks = "", []
    if rest.endswith("({"):
        properties, rest = rest[:-2].strip(), "}, {"
        while rest == "}, {":
            block, rest = _read_block(lines, dict(names))
            blocks.append(block)
        rest = rest[len("})") :]
    attributes, _, signature = rest.rpartition(" : (")
    results = tuple(map(fresh, _TYPE.findall(signature.partition(" -> ")[2])))
    values = tuple(names[each] for each in operands.split(", ") if each)
    for number, value in enumerate(results):
        names[f"{result}#{number}"] = value
        names.setdefault(result, value) if number else names.update({result: value})
    return Operation(name, results, values, properties, tuple(blocks), attributes.strip())


def _read_block(lines: Iterator[str], names: dict[str, Value]) -> tuple[Block, str]:
    """The block, and the line that ends it."""
    arguments, operations = [], []
    while not (line := next(lines)).startswith("}"):
        if line.startswith("^"):
            for name, kind in _ARGUMENT.findall(line):
                names[name] = fresh(kind)
                arguments.append(names[name])
        else:
            operations.append(_read_operation(line, lines, names))
    returned = operations.pop().operands if operations and operations[-1].name.endswith(".return") else ()
    return Block(tuple(arguments), tuple(operations), returned), line


def _inlined(block: Block, functions: dict[str, Block | None]) -> Block:
    operations: list[Operation] = []
    renamed: dict[Value, Value] = {}
    for operation in block.operations:
        operation = renaming(operation, renamed)
        called = re.search(r'(?:callee|decomposition) = @"?([^\s,}"]+)', operation.properties + operation.attributes)
        if called and (function := functions[called[1]]):
            body = copied(_inlined(function, functions), operation.operands)
            operations += body.operations
            renamed.update(zip(operation.results, body.returned))
        elif operation.name in ("sdy.sharding_constraint", "sdy.reshard") or '"Sharding"' in operation.attributes:
            renamed.update(zip(operation.results, operation.operands))  # On one device these do nothing.
        else:
            operations.append(replace(operation, blocks=tuple(_inlined(each, functions) for each in operation.blocks)))
    return Block(block.arguments, tuple(operations), tuple(renamed.get(each, each) for each in block.returned))


def renaming(operation: Operation, renamed: dict[Value, Value]) -> Operation:
    blocks = tuple(with_values(block, renamed) for block in operation.blocks)
    operands = tuple(renamed.get(value, value) for value in operation.operands)
    results = tuple(renamed.get(value, value) for value in operation.results)
    return replace(operation, results=results, operands=operands, blocks=blocks)


def with_values(block: Block, renamed: dict[Value, Value]) -> Block:
    arguments, returned = (
        tuple(renamed.get(each, each) for each in part) for part in (block.arguments, block.returned)
    )
    return Block(arguments, tuple(renaming(operation, renamed) for operation in block.operations), returned)


def copied(block: Block, arguments: tuple[Value, ...]) -> Block:
    """The block applied to these arguments, with new names for all that it defines."""
    renamed = dict(zip(block.arguments, arguments))
    for operation in block.walk():
        for value in (*operation.results, *(value for inner in operation.blocks for value in inner.arguments)):
            renamed[value] = fresh(value.type)
    return with_values(block, renamed)


def without_unused(block: Block) -> Block:
    needed: set[Value] = set(block.returned)
    kept: list[Operation] = []
    for operation in reversed(block.operations):
        if needed.intersection(operation.results):
            kept.append(replace(operation, blocks=tuple(map(without_unused, operation.blocks))))
            needed |= kept[-1].used()
    return replace(block, operations=tuple(reversed(kept)))


def as_main(operations: tuple[Operation, ...], returned: tuple[Value, ...]) -> Block:
    """A whole program: what the operations read and do not define becomes its parameters."""
    block = without_unused(Block((), operations, returned))
    defined = {value for operation in block.walk() for value in operation.results}
    defined |= {value for operation in block.walk() for inner in operation.blocks for value in inner.arguments}
    return replace(block, arguments=tuple(sorted(block.used() - defined, key=lambda value: int(value.name[2:]))))


def last_steps(main: Block, depth: int) -> Block:
    """The operations that lie at most so many steps before what is returned."""
    steps = dict.fromkeys(main.returned, 0)
    kept = []
    for operation in reversed(main.operations):
        step = min((steps[value] for value in operation.results if value in steps), default=depth)
        if step < depth:
            kept.append(operation)
            for value in operation.used():
                steps[value] = min(steps.get(value, depth), step + 1)
    return as_main(tuple(reversed(kept)), main.returned)


def size(main: Block) -> int:
    """Its instructions, counting each parameter as one."""
    return len(main.arguments) + sum(1 for _ in main.walk())


def written(main: Block) -> str:
    results = ", ".join(value.type for value in main.returned)
    body = "\n".join(_lines(main, "func.return"))
    return f"module {{\nfunc.func @main({_declared(main.arguments)}) -> ({results}) {{\n{body}\n}}\n}}\n"


def _declared(values: tuple[Value, ...]) -> str:
    return ", ".join(f"{value.name}: {value.type}" for value in values)


def _lines(block: Block, ending: str) -> Iterator[str]:
    for operation in (*block.operations, Operation(ending, (), block.returned)):
        results = ", ".join(value.name for value in operation.results)
        regions = [
            "\n".join([f"^bb0({_declared(inner.arguments)}):", *_lines(inner, "stablehlo.return")])
            for inner in operation.blocks
        ]
        inside = "({\n" + "\n}, {\n".join(regions) + "\n})" if regions else ""
        before, after = (", ".join(value.type for value in part) for part in (operation.operands, operation.results))
        call = f'"{operation.name}"({", ".join(value.name for value in operation.operands)})'
        parts = [results and f"{results} =", call, operation.properties, inside, operation.attributes]
        yield " ".join(filter(None, parts)) + f" : ({before}) -> ({after})"
