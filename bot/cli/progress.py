"""Progress on standard error: a live line on a terminal, and a line for each change elsewhere."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from bot.cli.output import tell
from bot.record.bisection import Bisection
from bot.record.history import XLA
from bot.report.builds import Build, varied_commit
from bot.report.escape import printable, shorten
from bot.report.page import Page
from bot.report.style import Plain
from bot.report.terminal import status_line
from bot.report.words import count


@contextmanager
def progress_display() -> Iterator[Callable[[Bisection], None]]:
    if not sys.stderr.isatty():
        yield _Progress(tell, live=False).show
        return
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    progress = _Progress(lambda text: console.print(printable(text)), live=True)
    with Live(
        console=console, transient=True, get_renderable=lambda: Text(printable(progress.stamped(progress.status)))
    ):
        yield progress.show


class _Progress:
    def __init__(self, write: Callable[[str], None], *, live: bool) -> None:
        self.status = "Starting"
        self._write, self._live = write, live
        self._started = time.monotonic()
        self._told: set[str] = set()

    def stamped(self, text: str) -> str:
        minutes, seconds = divmod(int(time.monotonic() - self._started), 60)
        return f"[{minutes}:{seconds:02}] {text}"

    def show(self, bisection: Bisection) -> None:
        self._suspects(bisection)
        for trial in bisection.trials:
            if trial.result and trial.id not in self._told:
                self._told.add(trial.id)
                build, commit = Build([trial]), varied_commit(bisection, trial)[0]
                runs = f" ({count(len(build.runs), 'test run')})" if build.runs else ""
                error = f": {shorten(build.error, 100)}" if build.error else ""
                self._write(self.stamped(f"{commit[:10]} {trial.outcome}{runs}{error}"))
        status = status_line(bisection)
        # Saying nothing until the request has been accepted keeps a refusal to one line.
        worth_a_line = bisection.trials or bisection.progress.waiting_for or bisection.progress.place
        if status != self.status and worth_a_line and not self._live and not bisection.verdict:
            self._write(self.stamped(status))
        self.status = status

    def _suspects(self, bisection: Bisection) -> None:
        line = bisection.history.lines.get(XLA)
        if line and line.ranking and XLA not in self._told:
            self._told.add(XLA)
            if suspects := [suspect for suspect in line.ranking.suspects[:3] if suspect.reasons]:
                self._write(self.stamped(f"Suspects, unproven:\n{Page(bisection, Plain()).suspects(suspects)}"))
