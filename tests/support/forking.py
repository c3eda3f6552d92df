"""Loads the program and builds its models once, then forks a process for each command, which spares each a second.

It reads one job a line on standard input, and answers each with the exit code.
"""

import gc
import importlib
import json
import os
import sys
from pathlib import Path

from bot.cli.main import COMMANDS, main
from workers.config.model import Model


def become(arguments, env, cwd, streams):
    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        os.dup2(os.open(Path(streams, name), os.O_RDWR | os.O_CREAT), number)
    sys.argv[1:] = arguments
    main()


def models_under(base):
    return [each for model in base.__subclasses__() for each in (model, *models_under(model))]


for command in COMMANDS:
    importlib.import_module(f"bot.cli.{command}")
for model in models_under(Model):
    model.model_rebuild()
gc.freeze()
for line in os.fdopen(os.dup(0), "rb", buffering=0):
    if (child := os.fork()) == 0:
        become(**json.loads(line))
    os.write(1, b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
