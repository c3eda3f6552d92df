"""Progress on standard error: a live line on a terminal, and a line for each change elsewhere."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from bot.cli.output import tell
from bot.record.bisection import Bisection
from bot.record.history import XLA
from bot.record.request import Request
from bot.report.builds import Build, trial_name
from bot.report.escape import printable
from bot.report.page import Page
from bot.report.style import Plain
from bot.report.terminal import status_line
from bot.report.triage import early_findings
from bot.report.words import count
from workers.config.settings import is_remote
from workers.config.text import shorten

# The first line is held back this long, so that a refusal of bad input can come first and stay the only line.
_FETCH_GRACE_SECONDS, _RANGE_GRACE_SECONDS = 1.0, 0.4
_LONGEST_ERROR = 100
_SUSPECTS_SHOWN = 3


@contextmanager
def progress_display() -> Iterator[Callable[[Bisection], None]]:
    """Yields the function to call with each new state of the bisection."""
    if not sys.stderr.isatty():
        with closing(_Progress(tell, live=False)) as progress:
            yield progress.show
        return
    from rich.console import Console
    from rich.live import Live

    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    progress = _Progress(lambda text: console.print(printable(text)), live=True)
    with Live(console=console, transient=True, get_renderable=lambda: printable(progress.stamped(progress.status))):
        yield progress.show


class _Progress:
    def __init__(self, write: Callable[[str], None], *, live: bool) -> None:
        self.status = "Starting"
        self._write, self._live = write, live
        self._started = time.monotonic()
        self._told: set[str] = set()
        self._first_line: threading.Timer | None = None

    def stamped(self, text: str) -> str:
        minutes, seconds = divmod(int(time.monotonic() - self._started), 60)
        return f"[{minutes}:{seconds:02}] {text}"

    def show(self, bisection: Bisection) -> None:
        self._suspects(bisection)
        self._triage(bisection)
        for trial in bisection.trials:
            if trial.result and trial.id not in self._told:
                self._told.add(trial.id)
                build = Build([trial])
                runs = f" ({count(len(build.runs), 'test run')})" if build.runs else ""
                error = f": {shorten(build.brief_error, _LONGEST_ERROR)}" if build.error else ""
                error = error if not (trial.subject.prebuilt and error in self._told) else ""
                self._told.add(error)
                self._say(f"{trial_name(bisection, trial)} {trial.outcome}{runs}{error}")
        status, before = status_line(bisection), self.status
        self.status = status
        if self._live or bisection.verdict:
            return
        if bisection.trials or bisection.progress.waiting_for or bisection.progress.place:
            # Trials of releases take seconds, so a line for each that ends is enough, unless they have to wait.
            quick = (trial.subject.prebuilt and not bisection.progress.wait_of(trial) for trial in bisection.running)
            brief = bisection.running and all(quick)
            if status != before and not brief:
                self._say(status)
        elif self._first_line is None and (bisection.history.ends or _needs_network(bisection.request)):
            # One read of the history can take minutes, during which nothing calls `show`.
            grace = _RANGE_GRACE_SECONDS if bisection.history.ends else _FETCH_GRACE_SECONDS
            self._first_line = threading.Timer(grace, self._say, ["Reading the history"])
            self._first_line.start()

    def close(self) -> None:
        if self._first_line:
            self._first_line.cancel()

    def _say(self, text: str) -> None:
        self.close()
        self._write(self.stamped(text))

    def _triage(self, bisection: Bisection) -> None:
        """The release pair and the workaround are of use at once, however long the rest takes."""
        triage = None if bisection.verdict else bisection.triage
        for text in early_findings(triage) if triage else ():
            if text not in self._told:
                self._told.add(text)
                self._say(text)

    def _suspects(self, bisection: Bisection) -> None:
        line = bisection.history.lines.get(XLA)
        if line and line.ranking and XLA not in self._told:
            self._told.add(XLA)
            best = (suspect for suspect in line.ranking.suspects[:_SUSPECTS_SHOWN] if suspect.reasons)
            if listing := Page(bisection, Plain()).suspects(best):
                self._say(f"Suspects, unproven:\n{listing}")


def _needs_network(request: Request) -> bool:
    reads_xla = request.package is None or request.package.reads_xla
    addresses = (request.settings.upstream * reads_xla, request.consumer or "")
    return any(is_remote(address) and not address.startswith("file:") for address in addresses)
