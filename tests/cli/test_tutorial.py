"""docs/tutorial.md shows what its commands really print. `UPDATE_TUTORIAL=1` writes their output into it."""

import os
import re
import subprocess
import sys
from pathlib import Path

from demo import tutorial
from tests.support.cli import ROOT, environment

PAGE = ROOT / "docs" / "tutorial.md"
COMMAND_AND_OUTPUT = re.compile(r"^\$ (.*)\n((?:(?!\$ |```).*\n)*)", re.MULTILINE)
# Times and ids differ from run to run, and with them the padding of tables.
VARYING = re.compile(r"\[\d+:\d\d\]|[\d.]+ (?:s|min)\b|\b[0-9a-f]{12}\b|-{3,}| +")
REPEATS = re.compile(r"in this order: .*|All \d+ trials|\d+ builds")


def test_the_tutorial_shows_real_output(tmp_path):
    tutorial.main(folder := tmp_path / "tutorial")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = environment(PATH=path, LC_ALL="C", COLUMNS=120, XLA_BISECT_STATE=tmp_path / "state")
    # Under `make test` the tutorial's make would be a nested one, which prints extra lines.
    env = {name: value for name, value in env.items() if not name.startswith(("MAKE", "MFLAGS"))}

    def run(match):
        done = subprocess.run(
            match[1],
            shell=True,
            cwd=folder / "plugin",
            env=env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        return f"$ {match[1]}\n{done.stdout.replace(str(tmp_path), '/tmp')}"

    real, commands = COMMAND_AND_OUTPUT.subn(run, PAGE.read_text())
    if os.environ.get("UPDATE_TUTORIAL"):
        PAGE.write_text(real)
    assert commands >= 4 and "The culprit is" in real
    assert steady(PAGE.read_text()) == steady(real)


def steady(text):
    """Progress lines are left out of the comparison, since how many appear depends on the machine's speed.

    So does the number of a proof's repeats, which go on for as long as they are cheap.
    """
    lines = (line for line in text.splitlines() if not re.match(r"\[\d+:\d\d\] |.*\(repeat\)", line))
    return [VARYING.sub("", REPEATS.sub("", line)) for line in lines]
