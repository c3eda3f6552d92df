"""The service's log: one JSON object a line, or plain lines on a terminal. Secrets never reach it."""

import json
import logging
import sys
from datetime import UTC, datetime

from bot.report.escape import printable


class _Formatter(logging.Formatter):
    def __init__(self, role: str) -> None:
        super().__init__()
        self._role = role

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "role": self._role,
            "bisection": getattr(record, "bisection", None),
            "message": printable(super().format(record)),
        }
        present = {name: value for name, value in entry.items() if value}
        return " ".join(present.values()) if sys.stderr.isatty() else json.dumps(present)


def start_logging(role: str) -> None:
    """Send this process's log to standard error, with `role` on each line."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(role))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    for package in ("bot", "workers"):
        logging.getLogger(package).setLevel(logging.INFO)
