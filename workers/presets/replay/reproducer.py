"""Write a reduced program as a module and a script that need only jax, and see that the script tells the two apart."""

from __future__ import annotations

import base64
import io
import math
import os
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from . import running
from .comparing import Case, Fault, Result, arrays, difference, errors
from .program import Block, written

MOST_MODULE_BYTES, MOST_INPUT_BYTES = 256 << 10, 2 << 20
_COMPARED = 5
_SECONDS = 300


def module_text(main: Block) -> str:
    """As MLIR prints it, which names every value anew."""
    from jax._src.interpreters import mlir
    from jaxlib.mlir import ir

    text = re.sub(r"mhlo\.frontend_attributes = \{[^{}]*\},? ?", "", written(main)).replace(", }", "}")
    with mlir.make_ir_context():
        return str(ir.Module.parse(text))


def _check(case: Case, fault: Fault, bad: Result, good: Result) -> str:
    """The lines of the script that fail on the bad release."""
    if fault.kind == "crash":
        return "execute(executable, inputs)"
    if fault.kind == "wrong":
        wrong = errors(case.main, bad, good)
        output = wrong.index(max(wrong))
        ours, theirs = (
            arrays(case.main, each["outputs"][0])[output].astype("complex128").ravel() for each in (bad, good)
        )
        differences = difference(ours, theirs)
        places = [int(at) for at in np.argsort(-differences)[:_COMPARED] if differences[at] > max(wrong) / 2]
        gaps = np.abs(ours[places] - theirs[places])
        allowed = float(np.min(gaps[np.isfinite(gaps)], initial=2.0) / 2)
        expected = [str(each.real if not each.imag else each) for each in map(complex, theirs[places])]
        return (
            f"got = execute(executable, inputs)[0][{output}].astype(complex).ravel()[{places}]\n"
            f"expected = np.array([complex(each) for each in {expected}])\n"
            f"np.testing.assert_allclose(np.real_if_close(got), np.real_if_close(expected), rtol=0, atol={allowed!r})"
        )
    worse = bad.get(fault.kind, fault.seconds)
    limit = math.sqrt(worse * max(good[fault.kind], worse / 25))
    measured, unit = {
        "run": ("execute(executable, inputs, times=3)[1]", "seconds to run"),
        "compile": ("compile_seconds", "seconds to compile"),
        "memory": ("temporary_bytes(executable)", "bytes of temporaries"),
    }[fault.kind]
    return (
        f"# When this was written, the good side took {good[fault.kind]:.3g} and the bad one {worse:.3g}.\n"
        f'took = {measured}\nprint(took, "{unit}")\nassert took < {limit:.3g}'
    )


def files_for(case: Case, fault: Fault, seed: int | None, bad: Result, good: Result) -> dict[str, bytes]:
    types = [value.type for value in case.main.arguments]
    files = {"module.mlir": module_text(case.main).encode()}
    inputs = f"seeded(types, {seed})"
    if seed is None:
        packed = io.BytesIO()
        np.savez_compressed(packed, *(running.from_bytes(*each) for each in zip(case.calls[0], types)))
        files["inputs.npz"] = packed.getvalue()
        inputs = '[from_bytes(each.tobytes(), text) for each, text in zip(np.load("inputs.npz").values(), types)]'
    flags = (
        f'import os\n\nos.environ["XLA_FLAGS"] = os.environ.get("XLA_FLAGS", "") + {" " + case.flags!r}\n'
        if case.flags
        else ""
    )
    library = re.sub(r"(?m)^def ", "\n\ndef ", Path(running.__file__).read_text())
    future, _, library = library.partition("\n")
    files["repro.py"] = "\n".join(
        [
            '"""Compiles and runs module.mlir. Exits 0 where XLA is right."""\n',
            f"{future}\n\n{flags}{library}\n",
            f"types = {types}\ninputs = {inputs}",
            f'executable, compile_seconds = compiled(open("module.mlir").read(), {case.options})',
            f"{_check(case, fault, bad, good)}\n",
        ]
    ).encode()
    return files


def tells_apart(files: dict[str, bytes], bad: str, good: tuple[str, str], cure: str | None) -> bool:
    """In fresh processes, in the order of any proof. `good` is an interpreter and its flags."""
    steps = [
        (bad, "", False),
        (*good, True),
        (bad, "", False),
        (bad, "", False),
        *([(bad, cure, True)] if cure else []),
    ]
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).write_bytes(content)
        return all(_passes(python, flags, folder) == passes for python, flags, passes in steps)


def _passes(python: str, flags: str, folder: str) -> bool:
    try:
        variables = os.environ | {"XLA_FLAGS": flags}
        return not subprocess.run(
            [python, "repro.py"], cwd=folder, env=variables, capture_output=True, timeout=_SECONDS
        ).returncode
    except subprocess.TimeoutExpired:
        return False


def as_json(files: dict[str, bytes]) -> dict[str, Any] | None:
    """None if they are too large to keep."""
    inputs = files.get("inputs.npz", b"")
    if len(files["module.mlir"]) > MOST_MODULE_BYTES or len(inputs) > MOST_INPUT_BYTES:
        return None
    texts = {"module": files["module.mlir"].decode(), "script": files["repro.py"].decode()}
    return {**texts, "inputs": base64.b64encode(inputs).decode()}
