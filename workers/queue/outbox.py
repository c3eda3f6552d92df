"""A slot's last result, on disk, so that neither a dead worker nor a Redis that lost it costs the build."""

import gzip
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from workers.config.model import Value, Versioned, added
from workers.queue.channel import WorkerEnd
from workers.system.folders import write_atomically
from workers.trial import NO_DISK_FOR_FILES, TrialResult


class PendingResult(Versioned, Value):
    waybill: str
    trial: str
    bisection: str
    result: TrialResult
    log: bytes
    files: bytes = added(b"")
    """The archive of its kept files."""

    def send(self, channel: WorkerEnd) -> None:
        """Deliver the log, the kept files and the result, unless the coordinator has them."""
        if channel.has_result(self.waybill):
            return
        channel.put_log(self.trial, self.log)
        if self.files and not channel.put_files(self.trial, self.files):
            self._without_files("Redis did not take them; raise its `maxmemory`, or lower `limits.kept_mb`").send(
                channel
            )
        else:
            channel.deliver(self.waybill, self.bisection, self.result)

    def keep(self, slot: Path) -> None:
        """Write it to the slot's folder, where the next worker finds it if this one dies."""
        try:
            write_atomically(slot / "outbox.json", self.model_dump_json().encode())
        except OSError:
            # With a full disk it is still sent, from memory. The result alone may yet fit.
            if self.files:
                self._without_files(NO_DISK_FOR_FILES).keep(slot)

    def _without_files(self, reason: str) -> "PendingResult":
        result, note = self.result.without_files(reason)
        # Compressed texts that are joined unpack as one.
        return self.but(files=b"", result=result, log=self.log + gzip.compress(note.encode()))


def flush_outbox(slot: Path, channel: WorkerEnd) -> None:
    """Send what the slot's last worker had finished, then let the rest of its work go elsewhere."""
    with suppress(OSError, ValidationError):
        PendingResult.model_validate_json((slot / "outbox.json").read_bytes()).send(channel)
        (slot / "outbox.json").unlink()
    with suppress(OSError):
        channel.retire((slot / "name").read_text(errors="replace"))
    (slot / "name").unlink(missing_ok=True)
