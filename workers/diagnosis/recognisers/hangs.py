"""The warnings of XLA and NCCL that a collective is stuck."""

import re

from workers.diagnosis.finding import LogFinding, Recogniser, Role, Scope
from workers.diagnosis.lines import LogLine
from workers.diagnosis.signature import opening

STUCK = "stuck"
_STUCK = re.compile(
    r"has been waiting for (?:`(?P<what>[^`:;{=]*+))?.{0,2000}?may be stuck"
    r"|Watchdog caught collective operation timeout(?:.{0,80}OpType=(?P<operation>\w+))?"
)
_UNSTUCK = re.compile(r"[Tt]hread is unstuck")


def _read_stuck(line: LogLine, scope: Scope) -> LogFinding | None:
    if _UNSTUCK.search(line.text):
        scope.unstuck = True
        scope.consume(line)
    elif match := _STUCK.search(line.text):
        what = match["what"] or match["operation"] or "a collective"
        return LogFinding(Role.ERROR, "timeout", line, opening(f"{STUCK} waiting for {what}"))
    return None


WARNING = Recogniser(("stuck", "watchdog"), _read_stuck)
