"""A test run's command with all that surrounds it, and what its output says."""

import hashlib
import re
import shlex
from pathlib import Path

from workers.config.text import shorten
from workers.config.variables import redact
from workers.system.folders import read_untrusted_tail
from workers.trial import Output, Recipe

_OUTPUT_BYTES, _KEPT_CHARACTERS, _LONGEST_MATCH = 16 << 20, 2000, 300
_OUTPUT, _EXIT_CODE = "stdout.txt", '"$XLA_BISECT_REPORT/exit-code"'
_DUMPING = 'export XLA_FLAGS="$XLA_FLAGS --xla_dump_to=$XLA_BISECT_REPORT --xla_dump_hlo_pass_re=.*"'


def full_command(recipe: Recipe) -> str:
    """The test under its own variables. One that holds flags is added to, since the user's may be needed too."""
    command = recipe.test or ""
    if recipe.keeps_output:
        # Only standard output is compared: warnings carry times and differ between releases.
        run = f"{{ sh -c {shlex.quote(command)}; echo $? >{_EXIT_CODE}; }}"
        command = f'{run} | tee "$XLA_BISECT_REPORT/{_OUTPUT}"; exit "$(cat {_EXIT_CODE})"'
    exports = [
        f"export {name}=" + f'"${{{name}:+${name} }}"' * name.endswith("_FLAGS") + shlex.quote(value)
        for name, value in recipe.test_variables.items()
    ]
    return "\n".join([*exports, *[_DUMPING] * bool(recipe.survey), command])


def first_match(log: Path, pattern: str) -> str | None:
    """The first line of a step's output in which the pattern is found."""
    wanted = re.compile(pattern)
    with log.open(errors="replace") as lines:
        found = next((line for line in lines if wanted.search(line.rstrip("\n"))), None)
    return None if found is None else shorten(redact(found.strip()), _LONGEST_MATCH)


def kept_output(report: Path) -> Output:
    """What the run wrote to standard output."""
    text = read_untrusted_tail(report, _OUTPUT, _OUTPUT_BYTES)
    return Output(digest=hashlib.sha256(text.encode()).hexdigest()[:32], start=redact(text[:_KEPT_CHARACTERS]))
