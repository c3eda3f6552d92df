"""Slots as threads of this process."""

import threading
from collections.abc import Sequence
from contextlib import suppress

from bot.coordinator.fleet import LOST
from bot.inquiry.case import Offer
from bot.record.bisection import Bisection, Trial
from bot.store.folder_store import FolderStore
from workers.host.slot import Slot
from workers.run.runner import TrialRun
from workers.system.folders import write_atomically
from workers.trial import NO_DISK_FOR_FILES, Need, TrialResult, TrialSpec


class LocalFleet:
    def __init__(self, slots: Sequence[Slot], store: FolderStore, fetch_token: str | None) -> None:
        self.news = threading.Event()
        """Set when a trial ends."""
        self._slots = {slot.status.name: slot for slot in slots}
        self._store = store
        self._fetch_token = fetch_token
        self._runs: dict[str, tuple[TrialRun, threading.Thread]] = {}
        self._results: dict[str, TrialResult] = {}
        self._halted = False

    def poll(self, trial: Trial) -> TrialResult | None:
        return self._results.get(trial.id) if trial.id in self._runs else LOST

    def offer(self, bisection: Bisection, need: Need) -> Offer:
        busy = {trial.slot for trial in bisection.running}
        everyone = tuple(slot.status for slot in self._slots.values())
        return Offer(everyone, free=tuple(s for s in everyone if s.name not in busy and not self._halted))

    def claim(self, slot: str, bisection: Bisection) -> bool:
        return True

    def start(self, slot: str, spec: TrialSpec, bisection: Bisection) -> None:
        run = TrialRun(spec, self._slots[slot], self._store.recall, lambda: self._fetch_token)
        thread = threading.Thread(target=self._work, args=(run,), daemon=True)
        self._runs[spec.id] = run, thread
        thread.start()

    def stop(self, trial: Trial) -> None:
        self._runs[trial.id][0].cancelled.set()

    def settle(self, bisection: Bisection, ended: list[Trial], wants: Need | None) -> None:
        for trial in ended:
            self._runs.pop(trial.id, None)
            self._results.pop(trial.id, None)

    def halt(self) -> None:
        """Stop every trial, and wait until their processes and containers are gone."""
        self._halted = True
        for run, _ in self._runs.values():
            run.cancelled.set()
        for _, thread in self._runs.values():
            if thread.is_alive():
                thread.join()

    def _work(self, run: TrialRun) -> None:
        result = run.run()
        # On a full disk the result is worth more than its files and its log.
        try:
            if run.files:
                write_atomically(self._store.files_path(run.spec.id), run.files)
        except OSError:
            result, note = result.without_files(NO_DISK_FOR_FILES)
            run.log.note(note)
        with suppress(OSError):
            write_atomically(self._store.log_path(run.spec.id), run.log.compressed())
        self._results[run.spec.id] = result
        self.news.set()
