"""Loads the program once, then forks a process for each command, which spares each most of a second of imports.

It reads one job a line on standard input, and answers each with the exit code.
"""

import gc
import importlib
import json
import os
import sys
from pathlib import Path

from bot.cli.main import COMMANDS, main


def become(arguments, env, cwd, streams):
    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        os.dup2(os.open(Path(streams, name), os.O_RDWR | os.O_CREAT), number)
    sys.argv[1:] = arguments
    main()


for command in COMMANDS:
    importlib.import_module(f"bot.cli.{command}")
gc.freeze()
for line in os.fdopen(os.dup(0), "rb", buffering=0):
    if (child := os.fork()) == 0:
        become(**json.loads(line))
    os.write(1, b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
