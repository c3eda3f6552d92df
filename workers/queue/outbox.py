"""A slot's last result, on disk, so that neither a dead worker nor a Redis that lost it costs the build."""

from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from config.model import Value, Versioned
from workers.queue.channel import WorkerEnd
from workers.system.folders import write_atomically
from workers.trial import TrialResult


class PendingResult(Versioned, Value):
    waybill: str
    trial: str
    bisection: str
    result: TrialResult
    log: bytes

    def send(self, channel: WorkerEnd) -> None:
        """Deliver the log and the result, unless the coordinator has them."""
        if not channel.has_result(self.waybill):
            channel.put_log(self.trial, self.log)
            channel.deliver(self.waybill, self.bisection, self.result)

    def keep(self, slot: Path) -> None:
        """Write it to the slot's folder, where the next worker finds it if this one dies."""
        # With a full disk it is still sent, from memory.
        with suppress(OSError):
            write_atomically(slot / "outbox.json", self.model_dump_json().encode())


def flush_outbox(slot: Path, channel: WorkerEnd) -> None:
    """Send what the slot's last worker had finished, then let the rest of its work go elsewhere."""
    with suppress(OSError, ValidationError):
        PendingResult.model_validate_json((slot / "outbox.json").read_bytes()).send(channel)
        (slot / "outbox.json").unlink()
    with suppress(OSError):
        channel.retire((slot / "name").read_text(errors="replace"))
    (slot / "name").unlink(missing_ok=True)
