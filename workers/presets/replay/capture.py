"""Save each program that jax compiles, with its options and the inputs of some of its calls.

Everything is written before XLA gets it, so that a crash loses nothing.
"""

from __future__ import annotations

import json
import os
import pickle
import sys
from pathlib import Path
from typing import Any

MOST_BYTES = 256 << 20
_FIRST_CALLS = 8


class _Capture:
    def __init__(self, folder: Path) -> None:
        self._folder, self._spent = folder / str(os.getpid()), 0
        self._programs: dict[int, tuple[Any, str]] = {}
        """By the id of an executable, itself and its program's name."""
        self._calls: dict[str, int] = {}

    def _write(self, name: str, content: bytes) -> None:
        path = self._folder / name
        self._spent += len(content) - (path.stat().st_size if path.exists() else 0)
        self._folder.mkdir(parents=True, exist_ok=True)
        if self._spent <= MOST_BYTES:
            path.write_bytes(content)
        else:
            self._spent -= len(content)
            (self._folder / "too-large").touch()

    def compiling(self, module: Any, options: Any) -> str:
        name = f"{len(self._calls):05}"
        self._calls[name] = 0
        described = {
            "text": module.operation.get_asm(print_generic_op_form=True),
            "options": [list(each) for each in getattr(options, "env_option_overrides", ())],
            "flags": os.environ.get("XLA_FLAGS", ""),
            "devices": options.num_replicas * options.num_partitions,
        }
        self._write(f"{name}.json", json.dumps(described).encode())
        return name

    def compiled(self, name: str, executable: Any) -> None:
        self._programs[id(executable)] = executable, name

    def calling(self, runner: Any, arguments: tuple[Any, ...]) -> None:
        """Keeps the first calls, each whose number is a power of two, and the latest."""
        import numpy as np

        if id(runner.xla_executable) not in self._programs:
            return
        name = self._programs[id(runner.xla_executable)][1]
        count = self._calls[name] = self._calls[name] + 1
        buffers = runner.in_handler([value for at, value in enumerate(arguments) if at in runner.kept_var_idx])
        if sum(buffer.nbytes for buffer in buffers) > MOST_BYTES:
            (self._folder / "too-large").touch()
            return
        call = f"{count:09}" if count <= _FIRST_CALLS or count & (count - 1) == 0 else "latest"
        self._write(f"{name}.{call}.call", pickle.dumps([np.asarray(buffer).tobytes() for buffer in buffers]))


def start(jax: Any) -> None:
    """These are jax's internals, so where one is missing or fails, the test goes on uncaptured."""
    capture = _Capture(Path(os.environ["XLA_BISECT_CAPTURE"]))
    compiler, pxla, pjit = (sys.modules.get(f"jax._src.{name}") for name in ("compiler", "interpreters.pxla", "pjit"))
    if not (compiler and pxla and pjit):
        return
    compile_it, call_it = compiler.compile_or_get_cached, pxla.ExecuteReplicated.__call__

    def quietly(action: Any, *arguments: Any) -> Any:
        try:
            return action(*arguments)
        except Exception:
            return None

    def compile_or_get_cached(backend: Any, module: Any, devices: Any, options: Any, *more: Any, **named: Any) -> Any:
        name = quietly(capture.compiling, module, options)
        executable = compile_it(backend, module, devices, options, *more, **named)
        if name:
            capture.compiled(name, executable)
        return executable

    def call(runner: Any, *arguments: Any) -> Any:
        quietly(capture.calling, runner, arguments)
        return call_it(runner, *arguments)

    vars(compiler)["compile_or_get_cached"] = compile_or_get_cached
    pxla.ExecuteReplicated.__call__ = call
    # After its first call, a program would be called from C++.
    vars(pjit)["_get_fastpath_data"] = pxla.MeshExecutable.create_cpp_call = lambda *_, **__: None
