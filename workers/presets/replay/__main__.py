"""After a captured run of the test: find the program that is at fault, try the switches on it, and reduce it."""

from __future__ import annotations

import json
import os
import pickle
import re
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from . import reproducer
from .comparing import FIRST_SECONDS, Case, Fault, Server, faults, idle_cores
from .program import as_main, parse, size
from .reducing import Reducer, own_constants

_SEARCH_SECONDS, _REDUCTION_SECONDS = 300, 45
_HOST = re.compile(r"callback|stablehlo\.(?:send|recv|infeed|outfeed)|stablehlo\.token")


def captured(folder: Path, notes: set[str]) -> Iterator[Case]:
    """The programs that can be replayed, the latest first."""
    seen = set()
    for path in sorted(folder.glob("*/*.json"), key=lambda path: (path.stat().st_mtime_ns, path.name), reverse=True):
        program = json.loads(path.read_text())
        if _HOST.search(re.sub(r'sym_name = "[^"]*"', "", program["text"])):
            notes.add("it calls back to the host")
        elif program["devices"] > 1:
            notes.add("it runs on several devices")
        else:
            saved = dict.fromkeys(each.read_bytes() for each in sorted(path.parent.glob(f"{path.stem}.*.call")))
            try:
                main = parse(program["text"])
            except (AssertionError, LookupError, StopIteration):
                notes.add("its text could not be read")
                continue
            if (key := (program["text"], *saved)) not in seen:
                seen.add(key)
                calls = [pickle.loads(call) for call in saved]
                yield Case(main, calls, program["options"], program["flags"].strip(), program["text"])
    if any(folder.glob("*/too-large")):
        notes.add("its inputs are over the limit of 256 MiB")


def explains(fault: Fault, asked: dict[str, Any]) -> bool:
    """Whether such a fault could be what the test showed."""
    if fault.kind != "crash":
        return not asked["crashed"] and (fault.kind in ("wrong", "tiny") or fault.kind == "memory" or asked["timed"])
    signal, *words = fault.ending.split()
    return bool(asked["crashed"] if int(signal) else sum(word in asked["error"] for word in words) * 2 > len(words))


def find_fault(cases: Iterator[Case], bad: Server, good: Server, asked: dict[str, Any]) -> tuple[Case, Fault] | None:
    found: list[tuple[Case, Fault]] = []
    deadline, times = time.monotonic() + _SEARCH_SECONDS, 2 if asked["timed"] else 1
    for case in cases:
        [ours] = bad.replay(case, FIRST_SECONDS, times)
        if "outputs" not in ours or not asked["crashed"]:
            [theirs] = good.replay(case, FIRST_SECONDS, times)
            found += [(case, fault) for fault in faults(case.main, ours, theirs) if explains(fault, asked)]
        if time.monotonic() > deadline or any(fault.kind == "crash" for _, fault in found):
            break
    order = ["tiny", "memory", *(["wrong", "compile", "run"] if asked["timed"] else ["wrong"]), "crash"]
    # Memory is measured exactly. Where a program needs more of it, that stands for a slowdown which noise may hide.
    hungry = [case for case, fault in found if fault.kind == "memory"]
    found = [(case, fault) for case, fault in found if not (fault.is_slight and any(case is each for each in hungry))]
    for case, fault in sorted(found, key=lambda each: (order.index(each[1].kind), each[1].size), reverse=True):
        # A difference as small as rounding is the fault only where nothing else can be.
        is_alone = asked["is_xla"] and not asked["timed"] and all(other is case for other, _ in found)
        if fault.kind == "tiny" and is_alone:
            fault = replace(fault, kind="wrong")
        if fault.kind != "tiny" and (one := with_one_call(case, fault, bad, good)):
            return one, fault
    return None


def with_one_call(case: Case, fault: Fault, bad: Server, good: Server) -> Case | None:
    """The program with a single call that shows the fault. None if it does not hold."""

    def shows(tried: Case) -> bool:
        [ours], [theirs] = (server.replay(tried, fault.seconds, fault.times) for server in (bad, good))
        return fault.shows(tried.main, ours, theirs)

    if fault.is_slight and not (shows(case) and shows(case)):
        return None
    if len(case.calls) <= 1:
        return case
    return next(filter(shows, (replace(case, calls=[call]) for call in reversed(case.calls))), None)


def cures_among(switches: list[str], case: Case, fault: Fault, bad: Server, good: Server) -> list[str]:
    [reference] = good.replay(replace(case, as_given=False), fault.seconds, fault.times)
    # A switch may act on the calls that `main` no longer has, so the program as jax gave it is used if that can be.
    if case.as_given and not fault.shows(case.main, bad.replay(case, fault.seconds, fault.times)[0], reference):
        case = replace(case, as_given=False)
    at_once, cures = 1 if fault.kind in ("run", "compile") else idle_cores(), []
    for start in range(0, len(switches), at_once):
        some = switches[start : start + at_once]
        results = bad.replay(case, fault.seconds, fault.times, some, fault.patience(reference))
        cures += [switch for switch, result in zip(some, results) if fault.is_cured(case.main, result, reference)]
    return cures


def reproducer_of(reducer: Reducer, original: Case, asked: dict[str, Any]) -> dict[str, Any] | None:
    """None if the fault was lost on the way."""
    fault, bad, good, cure = reducer.fault, reducer.bad, reducer.good, reducer.cure
    seed, small = reducer.seed_that_shows(), reducer.case
    if seed is None and not small.calls:
        return None
    [ours], [theirs] = (server.replay(small, fault.seconds, fault.times) for server in (bad, good))
    if not fault.shows(small.main, ours, theirs):
        return None
    files = reproducer.files_for(small, fault, seed, ours, theirs)
    kept = reproducer.as_json(files)
    if not (kept and reproducer.tells_apart(files, sys.executable, (asked["python"], asked["flags"]), cure)):
        return None
    return kept | {
        "instructions": size(small.main),
        "original_instructions": size(as_main(original.main.operations, original.main.returned)),
        "opcodes": sorted({each.name.partition(".")[2] for each in small.main.walk()}),
        "constants": [constant[:60] for constant in own_constants(small.main)][:20],
        "flags": small.flags,
        "cure": cure,
    }


def main() -> None:
    asked, report = json.loads(sys.argv[1]), Path(os.environ["XLA_BISECT_REPORT"], "replayed.json")
    folder = Path(os.environ.pop("XLA_BISECT_CAPTURE"))
    # Each program has its own flags. Several processes share a GPU, so none may take most of its memory.
    os.environ.update(XLA_FLAGS="", XLA_PYTHON_CLIENT_PREALLOCATE="false", XLA_BISECT_RELEASE="")
    asked["python"] = sys.argv[2] if len(sys.argv) > 2 else sys.executable
    bad, good = Server(sys.executable), Server(asked["python"], asked["flags"])
    notes: set[str] = set()
    answer: dict[str, Any] = {}

    def save() -> None:
        report.write_text(json.dumps(answer | {"replays": bad.replays + good.replays, "not_replayed": sorted(notes)}))

    found = find_fault(captured(folder, notes), bad, good, asked)
    if found:
        case, fault = found
        reducer, switches = Reducer(case, fault, bad, good, _REDUCTION_SECONDS), asked["switches"]
        if fault.kind == "crash":
            # A crash is known by its words, so the switches can be sifted on the small program, which is quicker.
            reducer.reduce()
            switches = cures_among(switches, reducer.case, fault, bad, good)
        as_given = replace(case, as_given=True)
        answer = {"fault": fault.kind, "cures": cures_among(switches, as_given, fault, bad, good)}
        print(f"{fault}; cured by {answer['cures']}", flush=True)
        save()
        reducer.cure = next(iter(cures_among(answer["cures"], reducer.case, fault, bad, good)), None)
        if fault.kind != "crash":
            reducer.reduce()
        answer["reproducer"] = reproducer_of(reducer, case, asked)
    save()


main()
