"""Make a program smaller for as long as it shows the same fault. Each pass offers candidates; one oracle judges all."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from . import running
from .comparing import Case, Fault, Result, Server, errors
from .program import Block, Operation, Value, as_main, copied, last_steps, size, with_values, without_unused

# Compiling a large program takes seconds, so short stretches of it are tried before any cut of the whole.
_WINDOWS = (16, 64)
# A replay on a GPU takes seconds, so the budget stretches, at most fivefold, until so many candidates were tried.
_LEAST_TRIED, _MOST_STRETCH = 40, 5
_SEEDS = 3
_CONSTANT = re.compile(r"value = (dense<.*>) : (tensor<.*?>+)(?=\s*}[>\s]*$)")
PLAIN_CONSTANT = re.compile(r"dense<(?:\(?-?[01](?:\.0+(?:e\+00)?)?[,)]?){1,2}>|dense<(?:true|false)>")


class Reducer:
    def __init__(self, case: Case, fault: Fault, bad: Server, good: Server, seconds: float) -> None:
        self.case, self.fault, self.bad, self.good = case, fault, bad, good
        self.cure: str | None = None
        """A flag that must go on curing it."""
        self._seconds, self._started = seconds, 0.0
        self._values = dict(zip(case.main.arguments, case.calls[0])) if case.calls else {}
        self._tried: set[Block] = set()

    def reduce(self) -> None:
        self._started = time.monotonic()
        self._keep_the_wrong_output()
        for width in _WINDOWS:
            if self._first(_windows(self.case.main, width)):
                break
        passes: list[Callable[[Block], Iterator[Block]]] = [_halves, _outputs, _loop_bodies, _parameters, _inside]
        while any([self._repeat(candidates) for candidates in passes]):  # noqa: C419
            pass
        self._repeat(_plain_constants)
        print(f"The reduction took {time.monotonic() - self._started:.1f} s", flush=True)

    def _is_out_of_time(self) -> bool:
        stretch = _MOST_STRETCH if len(self._tried) < _LEAST_TRIED else 1
        return time.monotonic() - self._started > stretch * self._seconds

    def _repeat(self, candidates: Callable[[Block], Iterator[Block]]) -> bool:
        count = 0
        while self._first(candidates(self.case.main)):
            count += 1
        return count > 0

    def _first(self, candidates: Iterator[Block]) -> bool:
        """Take the first candidate that shows the fault."""
        for main in candidates:
            if self._is_out_of_time():
                return False
            if (
                main in self._tried
                or main == self.case.main
                or not main.operations
                or size(main) > size(self.case.main)
            ):
                continue
            self._tried.add(main)
            if (case := self._with_inputs(main)) and self.shows(case):
                self.case = case
                return True
        return False

    def shows(self, case: Case) -> bool:
        """The same fault, which the reference lacks and the cure cures."""
        fault = self.fault
        # The side that is likelier to rule a candidate out goes first, unless the reference has to set the pace.
        good = self._replay(self.good, case) if fault.kind == "run" else {}
        bad = self._replay(self.bad, case, "", fault.patience(good))
        if fault.kind != "run" and (fault.kind == "crash") == ("outputs" in bad):
            return False
        good = good or self._replay(self.good, case)
        if not fault.shows(case.main, bad, good):
            return False
        cured = self._replay(self.bad, case, self.cure, fault.patience(good)) if self.cure else None
        return cured is None or fault.is_cured(case.main, cured, good)

    def _replay(self, server: Server, case: Case, switch: str = "", patience: float = 0) -> Result:
        return server.replay(case, self.fault.seconds, self.fault.times, [switch], patience)[0]

    def _with_inputs(self, main: Block) -> Case | None:
        """A value that became a parameter gets what the reference computes for it."""
        if not self.case.calls:
            return replace(self.case, main=main)
        if not self._values.keys() >= set(main.arguments):
            whole = self.case.main
            every = tuple(v for each in whole.operations for v in each.results if v.type.startswith("tensor"))
            [result] = self.good.replay(
                replace(self.case, main=replace(whole, returned=every)), 10 * self.fault.seconds
            )
            self._values.update(zip(every, result["outputs"][0]) if "outputs" in result else ())
        if not self._values.keys() >= set(main.arguments):
            return None
        return replace(self.case, main=main, calls=[[self._values[value] for value in main.arguments]])

    def _keep_the_wrong_output(self) -> None:
        main = self.case.main
        if self.fault.kind == "wrong":
            [bad], [good] = (server.replay(self.case, self.fault.seconds) for server in (self.bad, self.good))
            wrong = errors(main, bad, good)
            self._first(iter([as_main(main.operations, (main.returned[wrong.index(max(wrong))],))]))
            self._first(last_steps(self.case.main, depth) for depth in (3, 8))

    def seed_that_shows(self) -> int | None:
        """Take seeded inputs in place of the user's, if the fault shows with them."""
        types = [value.type for value in self.case.main.arguments]
        for seed in range(_SEEDS):
            case = replace(self.case, calls=[[each.tobytes() for each in running.seeded(types, seed)]])
            if self.shows(case):
                self.case = case
                return seed
        return None


def _stretch(main: Block, start: int, stop: int) -> Block:
    """Some operations in a row, with the constants that they read, returning all that they do not read themselves."""
    inside = main.operations[start:stop]
    read = {value for operation in inside for value in operation.used()}
    constants = tuple(each for each in main.operations[:start] if each.name == "stablehlo.constant")
    later = {*main.returned, *(value for operation in main.operations[stop:] for value in operation.used())}
    returned = [v for each in inside if each.operands for v in each.results if v in later or v not in read]
    return as_main((*constants, *inside), tuple(returned))


def _windows(main: Block, width: int) -> Iterator[Block]:
    count = len(main.operations)
    return (_stretch(main, start, start + width) for start in range(0, count if count > width else 0, width // 2))


def _halves(main: Block) -> Iterator[Block]:
    count = len(main.operations)
    for cut in (count // 2, count // 4):
        yield from (_stretch(main, cut, count), _stretch(main, 0, count - cut)) if cut > 1 else ()


def _outputs(main: Block) -> Iterator[Block]:
    """Return one value alone, the earliest first."""
    for operation in main.operations:
        if operation.operands:
            yield as_main(main.operations, operation.results[:1])
            yield as_main(main.operations, operation.results[-1:])


def _parameters(main: Block) -> Iterator[Block]:
    """Have a value given and not computed, the latest first."""
    for operation in reversed(main.operations):
        if set(operation.results).isdisjoint(main.returned):
            yield as_main(tuple(each for each in main.operations if each is not operation), main.returned)


def _loop_bodies(main: Block) -> Iterator[Block]:
    """Run a loop's body once, or one branch of a choice."""
    for at, operation in enumerate(main.operations):
        if operation.name == "stablehlo.while":
            yield _spliced(main, at, copied(operation.blocks[1], operation.operands))
        elif operation.name in ("stablehlo.case", "stablehlo.if"):
            yield from (_spliced(main, at, copied(branch, ())) for branch in operation.blocks)


def _spliced(main: Block, at: int, body: Block) -> Block:
    rest = Block((), main.operations[at + 1 :], main.returned)
    rest = with_values(rest, dict(zip(main.operations[at].results, body.returned)))
    return as_main((*main.operations[:at], *body.operations, *rest.operations), rest.returned)


def _inside(main: Block) -> Iterator[Block]:
    """A sort returns all its results here, or XLA would drop the operands that a simpler comparison no longer reads."""
    sorted_values = (value for each in main.operations if each.name == "stablehlo.sort" for value in each.results)
    whole = replace(main, returned=tuple(dict.fromkeys((*main.returned, *sorted_values))))
    return (as_main(block.operations, block.returned) for block in _simplified(whole))


def _simplified(block: Block) -> Iterator[Block]:
    """At any depth: put an earlier value of the same type in place of a result, or drop what a loop carries."""
    for at, operation in reversed(list(enumerate(block.operations))):
        before, rest = block.operations[:at], Block((), block.operations[at + 1 :], block.returned)

        def having(
            new: tuple[Operation, ...],
            renamed: dict[Value, Value],
            before: tuple[Operation, ...] = before,
            rest: Block = rest,
        ) -> Block:
            after = with_values(rest, renamed)
            return without_unused(Block(block.arguments, (*before, *new, *after.operations), after.returned))

        if len(operation.results) == 1:
            alike = (each for each in (*operation.operands, *block.arguments) if each.type == operation.results[0].type)
            if stand_in := next(alike, None):
                yield having((), {operation.results[0]: stand_in})
        for index, start in enumerate(operation.operands if operation.name == "stablehlo.while" else ()):
            yield having((_not_carrying(operation, index),), {operation.results[index]: start})
        for number, inner in enumerate(operation.blocks):
            # Most changes to a loop's condition make it endless.
            for simpler in _simplified(inner) if (operation.name, number) != ("stablehlo.while", 0) else ():
                blocks = (*operation.blocks[:number], simpler, *operation.blocks[number + 1 :])
                if not _is_endless(changed := replace(operation, blocks=blocks)):
                    yield having((changed,), {})


def _not_carrying(loop: Operation, index: int) -> Operation:
    def less(values: tuple[Value, ...]) -> tuple[Value, ...]:
        return values[:index] + values[index + 1 :]

    if loop.blocks[0].arguments[index] in loop.blocks[0].used():
        return loop
    condition, body = (
        replace(with_values(each, {each.arguments[index]: loop.operands[index]}), arguments=less(each.arguments))
        for each in loop.blocks
    )
    blocks = condition, without_unused(replace(body, returned=less(body.returned)))
    return replace(loop, results=less(loop.results), operands=less(loop.operands), blocks=blocks)


def _is_endless(loop: Operation) -> bool:
    """Whether it is a loop whose body no longer computes anything that its condition reads."""
    if loop.name != "stablehlo.while":
        return False
    condition, body = loop.blocks
    read = [new for old, new in zip(condition.arguments, body.returned) if old in condition.used()]
    return set(read) <= set(body.arguments)


def _plain_constants(main: Block) -> Iterator[Block]:
    """Put 1 in place of a constant of the user's."""
    for constant in main.walk():
        found = _CONSTANT.search(constant.attributes) if constant.name == "stablehlo.constant" else None
        if found and not PLAIN_CONSTANT.fullmatch(found[1]):
            one = "(1.0,0.0)" if "complex" in found[2] else "1.0" if re.search(r"f\d\w*>", found[2]) else "1"
            plain = replace(constant, attributes=constant.attributes.replace(found[1], f"dense<{one}>"))
            yield _replacing(main, constant, plain)


def _replacing(block: Block, old: Operation, new: Operation) -> Block:
    operations = (
        new if each is old else replace(each, blocks=tuple(_replacing(inner, old, new) for inner in each.blocks))
        for each in block.operations
    )
    return replace(block, operations=tuple(operations))


def own_constants(main: Block) -> list[str]:
    """Those that may be the user's."""
    found = (_CONSTANT.search(each.attributes) for each in main.walk() if each.name == "stablehlo.constant")
    return [each[1] for each in found if each and not PLAIN_CONSTANT.fullmatch(each[1])]
