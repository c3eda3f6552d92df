"""Replay programs on request. jax is imported once, and each replay is a fork, which a crash cannot outlive."""

from __future__ import annotations

import os
import pickle
import resource
import signal
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import jax

from . import running

_TAIL = 2000


def _replay(request: dict[str, Any], path: Path) -> None:
    """Writes its result after each stage. Only plain values are pickled, as the reader has another NumPy."""
    os.environ["XLA_FLAGS"] = request["flags"]
    signal.alarm(request["seconds"])
    executable, seconds = running.compiled(request["text"], request["options"])
    result: dict[str, Any] = {
        "compile": seconds,
        "memory": running.temporary_bytes(executable),
        "run": 0,
        "outputs": [],
    }
    started = time.process_time()
    # On a GPU, most of the CPU time goes to loading libraries, and says nothing of the program's speed.
    signal.setitimer(signal.ITIMER_PROF, request["patience"] if jax.default_backend() == "cpu" else 0)
    for call in request["calls"]:
        inputs = [running.from_bytes(*each) for each in zip(call, request["types"])]
        outputs, seconds = running.execute(executable, inputs, request["times"])
        result["outputs"].append([each.tobytes() for each in outputs])
        result["run"] = max(result["run"], seconds)
    signal.setitimer(signal.ITIMER_PROF, 0)
    path.write_bytes(pickle.dumps(result | {"busy": time.process_time() - started}))


def _start(request: dict[str, Any], path: Path) -> int:
    if child := os.fork():
        return child
    try:
        with path.with_suffix(".log").open("w") as log:
            for stream in (1, 2):
                os.dup2(log.fileno(), stream)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        _replay(request, path)
    except BaseException as error:
        os.write(2, f"{type(error).__name__}: {error}"[:_TAIL].encode())
    os._exit(0)


def _result(child: int, path: Path) -> dict[str, Any]:
    status = os.waitpid(child, 0)[1]
    if path.exists():
        return dict(pickle.loads(path.read_bytes()))
    said = path.with_suffix(".log").read_text(errors="replace")[-_TAIL:]
    return {"signal": os.WTERMSIG(status) if os.WIFSIGNALED(status) else 0, "said": said}


def serve() -> None:
    """Reads lists of requests, and replays those of one list at the same time."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        requests = pickle.load(sys.stdin.buffer)
        with tempfile.TemporaryDirectory() as folder:
            paths = [Path(folder, str(number)) for number in range(len(requests))]
            children = [_start(request, path) for request, path in zip(requests, paths)]
            pickle.dump([_result(child, path) for child, path in zip(children, paths)], replies)
        replies.flush()


if __name__ == "__main__":
    serve()
