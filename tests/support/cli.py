"""Run the real command, as a user would."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
COMMAND = [sys.executable, "-m", "bot"]


def environment(**extra):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("XLA_BISECT_")}
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    return inherited | {"PYTHONPATH": path} | {name: str(value) for name, value in extra.items()}


def xla_bisect(*args, env=None, cwd=None, stdin=None):
    command = [*COMMAND, *map(str, args)]
    return subprocess.run(command, env=environment(**env or {}), cwd=cwd, input=stdin, capture_output=True, text=True)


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
