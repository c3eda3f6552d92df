"""Records in a state folder, for `run`."""

import gzip
import time
from collections.abc import Iterable
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from bot.record.bisection import Bisection
from bot.store.base import Store, Summary
from bot.store.format import UnreadableRecordError, parse_record
from workers.config.settings import DAY, Service
from workers.system import state_folder
from workers.system.folders import last_change, write_atomically
from workers.system.locks import locked
from workers.trial import TrialResult


class FolderStore(Store):
    def __init__(self, state: Path) -> None:
        self._state = state
        self._records = state / "bisections"
        self._logs = state / "logs"
        self._kept = state / "kept"
        self._results = state / "results"

    def find(self, bisection_id: str) -> Bisection | None:
        path = self._records / f"{bisection_id}.json"
        if not bisection_id.isalnum() or not path.exists():
            return None
        return parse_record(Bisection, path.read_bytes(), str(path))

    def save(self, bisection: Bisection) -> None:
        write_atomically(self._records / f"{bisection.id}.json", bisection.model_dump_json().encode())

    def lock(self, bisection_id: str) -> AbstractContextManager[object]:
        return locked(self._records / "lock")

    def recent(self, limit: int, offset: int = 0) -> list[Summary]:
        paths = sorted(self._records.glob("*.json"), key=lambda path: path.stat().st_mtime, reverse=True)
        summaries = []
        for path in paths[offset : offset + limit]:
            with suppress(UnreadableRecordError):
                if bisection := self.find(path.stem):
                    summaries.append(Summary.of(bisection))
        return summaries

    def log_path(self, trial_id: str) -> Path:
        """Where a trial's compressed log is kept."""
        return self._logs / f"{trial_id}.log.gz"

    def log(self, trial_id: str) -> str | None:
        path = self.log_path(trial_id)
        return gzip.decompress(path.read_bytes()).decode() if path.exists() else None

    def files_path(self, trial_id: str) -> Path:
        """Where the archive of a trial's kept files is stored."""
        return self._kept / f"{trial_id}.zip"

    def files(self, trial_id: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return self.files_path(trial_id).read_bytes()
        return None

    def stores_files(self, trial_id: str) -> bool:
        return self.files_path(trial_id).exists()

    def remember(self, reuse_key: str, result: TrialResult | None) -> None:
        path = self._results / f"{reuse_key}.json"
        if result is None:
            path.unlink(missing_ok=True)
        else:
            write_atomically(path, result.model_dump_json().encode())

    def recall(self, reuse_key: str) -> TrialResult | None:
        """The result that `remember` stored under this key, if any."""
        with suppress(FileNotFoundError, UnreadableRecordError):
            return parse_record(TrialResult, (self._results / f"{reuse_key}.json").read_bytes(), reuse_key)
        return None

    def prune(self, retention: Service) -> None:
        """Delete old logs, kept files, results and records. A record that this version cannot read stays."""
        state = self._state
        files = [*state_folder.kept_archives(state), *state_folder.logs(state), *state_folder.results(state)]
        for path in _older_than(retention.log_days, files):
            path.unlink(missing_ok=True)
        for path in _older_than(retention.record_days, self._records.glob("*.json")):
            with suppress(UnreadableRecordError):
                # A copy that the user saved under another name is theirs.
                if (bisection := self.find(path.stem)) and bisection.id == path.stem:
                    path.unlink(missing_ok=True)


def _older_than(days: float, paths: Iterable[Path]) -> list[Path]:
    cutoff = time.time() - days * DAY
    return [path for path in paths if last_change(path) < cutoff]
