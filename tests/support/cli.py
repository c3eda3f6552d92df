"""Run the real command, as a user would."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
COMMAND = [sys.executable, "-m", "bot"]


def environment(**extra):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("XLA_BISECT_")}
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    return inherited | {"PYTHONPATH": path} | {name: str(value) for name, value in extra.items()}


def xla_bisect(*args, env=None, cwd=None, stdin=None):
    """Runs in a process of its own. That is a fork of a loaded program, unless the start itself matters."""
    arguments, variables = [*map(str, args)], environment(**env or {})
    # A worker may start itself anew, from its own command line.
    if arguments[:1] == ["worker"] or any(name.startswith(("PATH", "PYTHON")) for name in env or ()):
        command = [*COMMAND, *arguments]
        return subprocess.run(command, env=variables, cwd=cwd, input=stdin, capture_output=True, text=True)
    with tempfile.TemporaryDirectory() as streams:
        Path(streams, "stdin").write_text(stdin or "")
        code = _forked({"arguments": arguments, "env": variables, "cwd": str(cwd or Path.cwd()), "streams": streams})
        outputs = (Path(streams, name).read_text() for name in ("stdout", "stderr"))
        return subprocess.CompletedProcess(arguments, code, *outputs)


@cache
def _forking_server():
    command = [sys.executable, "-m", "tests.support.forking"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, env=environment(), cwd=ROOT, process_group=0, **pipes)


def _forked(job):
    server = _forking_server()
    try:
        print(json.dumps(job), file=server.stdin, flush=True)
        return int(server.stdout.readline())
    except BaseException:
        # After a time-out, the command that hangs must not hold up later tests.
        os.killpg(server.pid, signal.SIGKILL)
        _forking_server.cache_clear()
        raise


@contextmanager
def started(*args, **env):
    """A process of its own, from the interpreter's start on, for a test that signals it."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*COMMAND, *map(str, args)], env=environment(**env), **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def json_of(*args, **options):
    done = xla_bisect(*args, "--json", **options)
    assert done.returncode in (0, 1) and "Traceback" not in done.stderr, done.stderr
    return json.loads(done.stdout)


def refusal(*args, **options):
    """The one line with which the command turns down bad input."""
    done = xla_bisect(*args, **options)
    assert (done.returncode, done.stdout) == (2, ""), done.stderr
    [line] = done.stderr.splitlines()
    return line
