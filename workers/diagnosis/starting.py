"""Tell a command that could not start from one that ran and failed."""

import re

from workers.diagnosis.model import Diagnosis

_SHELL = re.compile(
    r"not found|No such file or directory|Permission denied|[Ii]s a directory|Exec format error|cannot execute"
    r"|bad interpreter"
)
_INTERPRETER = re.compile(
    # A path such as /opt/3.11/bin/python3 at the start of a lone line has been taken off it as a prefix.
    r"(?:^|: )(?:can't open file '|can't find '__main__' module)"
    r"|(?:^|python[\d.]*: )(?:No module named [\w.]+$|Error while finding module)"
    r"|sh: \d+: (?:[Cc]an't|cannot) open |\bcd: .*(?:No such file or directory|can't cd to)|Can't open perl script"
    r"|sh: .{0,40}(?:[Ss]yntax error|unexpected EOF)|SystemError: opening file|no makefile found"
    r"|Try 'bazel help'|only supported from within a workspace"
)
_USAGE = re.compile(
    r"ERROR: (?:file or directory not found|not found|usage|Wrong expression passed to|module or package not found):?"
    r"|error: (?:unrecognized arguments|the following arguments are required|argument \S+: )"
)
NOTHING_COLLECTED = 5
"""The exit code of pytest and unittest."""


def cannot_start(diagnosis: Diagnosis, exit_code: int | None) -> bool:
    """Whether the command itself is wrong: it cannot be run, was given bad arguments, or finds no test."""
    key = diagnosis.key
    if exit_code == NOTHING_COLLECTED and key.error.startswith("No test ran"):
        return True
    # A missing library or a failed import is a recognised failure, which a commit can cause.
    if key.kind != "unknown" or not exit_code:
        return False
    if exit_code in (126, 127) and _SHELL.search(key.error):
        return True
    return bool(_INTERPRETER.search(key.error) or (exit_code in (2, 4) and _USAGE.search(key.excerpt)))
