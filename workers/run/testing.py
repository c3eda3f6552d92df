"""A test run's command with all that surrounds it, and what its output says."""

import hashlib
import re
import shlex
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from workers.config.text import shorten
from workers.config.variables import redact
from workers.system.folders import open_untrusted
from workers.trial import Output, Recipe

_PIECE, _KEPT_LINES, _KEPT_CHARACTERS, _LONGEST_MATCH = 1 << 20, 200, 2000, 300
_BEFORE_SOURCE = re.compile(r' *File ".*", line \d+|\S+:\d+: \w*Warning: ')
_PYTEST_HEADING = re.compile(r"_{3,} .+ _{3,}$")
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
    """The first line of a step's output in which the pattern is found. The test's own source is no output."""
    wanted = re.compile(pattern)
    with log.open(errors="replace") as lines:
        found = next((line for line in without_source(lines) if wanted.search(line.rstrip("\n"))), None)
    return None if found is None else shorten(redact(found.strip()), _LONGEST_MATCH)


def without_source(lines: Iterable[str]) -> Iterator[str]:
    """Python quotes source below a frame or a warning, and pytest below the heading of a failure."""
    quoting = listing = False
    for line in lines:
        listing = bool(_PYTEST_HEADING.match(line)) or (listing and not line.startswith(("---", "===")))
        if not ((quoting and line.startswith("  ")) or (listing and line.startswith(("    ", ">")))):
            quoting = bool(_BEFORE_SOURCE.match(line))
            yield line


def kept_output(report: Path) -> Output:
    """What the run wrote to standard output, every byte of it."""
    whole, start, lines = hashlib.sha256(), b"", [0]
    with open_untrusted(report, _OUTPUT) as file:
        while piece := file.readline(_PIECE) if len(lines) <= _KEPT_LINES else file.read(_PIECE):
            whole.update(piece)
            start += piece[: 2 * _KEPT_CHARACTERS - len(start)]
            lines[-1] = zlib.crc32(piece, lines[-1])
            if piece.endswith(b"\n") and len(lines) <= _KEPT_LINES:
                lines.append(0)
    shown = redact(start.decode(errors="backslashreplace"))[:_KEPT_CHARACTERS]
    return Output(digest=whole.hexdigest()[:32], start=shown, lines=tuple(lines))
