"""Compile and run a StableHLO module with any release of jax. This text is also the start of `repro.py`."""

from __future__ import annotations

import contextlib
import re
import time
from typing import Any

import jax
import ml_dtypes
import numpy as np
from jaxlib import xla_client


def array_type(text: str) -> tuple[tuple[int, ...], Any]:
    found = re.fullmatch(r"tensor<((?:\d+x)*)(.*)>", text)
    assert found, text
    name = re.sub(r"^(u?)i", r"\1int", re.sub(r"^(b?)f(16|32|64)$", r"\1float\2", found[2]))
    name = {"int1": "bool", "complex<f32>": "complex64", "complex<f64>": "complex128"}.get(name, name)
    name = re.sub(r"^f(\d)E", r"float\1_e", name).lower()
    return tuple(map(int, found[1].split("x")[:-1])), np.dtype(getattr(ml_dtypes, name, name))


def from_bytes(content: bytes, text: str) -> Any:
    shape, dtype = array_type(text)
    return np.frombuffer(content, dtype).reshape(shape)


def seeded(types: list[str], seed: int) -> list[Any]:
    random = np.random.RandomState(seed)
    return [
        np.asarray(random.randint(0, 2, shape) if dtype.kind in "iub" else random.normal(size=shape)).astype(dtype)
        for shape, dtype in map(array_type, types)
    ]


def compiled(text: str, overrides: list[Any]) -> tuple[Any, float]:
    jax.config.update("jax_enable_x64", True)
    # Calls of LAPACK crash until it is set up. That takes longer than a small program, so only they get it.
    if "custom_call" in text:
        with contextlib.suppress(ImportError, AttributeError):
            from jaxlib.cpu import _lapack

            _lapack.initialize()
    device, options = jax.devices()[0], xla_client.CompileOptions()
    if overrides:
        options.env_option_overrides = [tuple(each) for each in overrides]
    started = time.process_time()
    if hasattr(device.client, "compile_and_load"):
        executable = device.client.compile_and_load(text, xla_client.DeviceList((device,)), options)
    else:
        executable = device.client.compile(text, options)
    return executable, time.process_time() - started


def execute(executable: Any, inputs: list[Any], times: int = 1) -> tuple[list[Any], float]:
    clock = time.process_time if jax.default_backend() == "cpu" else time.perf_counter
    best = float("inf")
    for _ in range(times):
        arrays = jax.block_until_ready([jax.device_put(np.array(each)) for each in inputs])
        started = clock()
        results = executable.execute_sharded(arrays).disassemble_into_single_device_arrays()
        outputs = jax.block_until_ready([shards[0] for shards in results])
        best = min(best, clock() - started)
    return [np.asarray(each) for each in outputs], best


def temporary_bytes(executable: Any) -> int:
    with contextlib.suppress(Exception):
        return int(executable.get_compiled_memory_stats().temp_size_in_bytes)
    return 0
