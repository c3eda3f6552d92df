"""What an exception or a failed expectation carries, which is often the error of a layer below."""

from workers.diagnosis.finding import LogFinding, Role
from workers.diagnosis.lines import LogLine
from workers.diagnosis.recognisers.crashes import STATUS, failed_check, timeout
from workers.diagnosis.recognisers.infrastructure import fault
from workers.diagnosis.recognisers.linkers import symbol_error
from workers.diagnosis.signature import opening


def carried_error(line: LogLine, text: str) -> LogFinding | None:
    """The lower-level error in `text`, if any. Its signature leaves out the exception, which varies by version."""
    if found := fault(line, text):
        # A missing or full GPU that reaches an exception was fatal.
        found.role = {Role.PROBE: Role.OUTAGE, Role.MENTION: Role.ERROR}.get(found.role, found.role)
        return found
    if found := symbol_error(line, text) or failed_check(line, text) or timeout(line, text):
        return found
    if status := STATUS.search(text):
        return LogFinding(Role.ERROR, "test", line, opening(status[0]), subject=status[0].partition(": ")[2])
    return None
