"""The ways in which a git command can fail."""

from collections.abc import Iterator
from contextlib import contextmanager

from workers.config.errors import OutageError, UnavailableError, UserError
from workers.config.variables import redact


class GitError(UnavailableError):
    """A git command failed. `detail` is its most telling line."""

    def __init__(self, command: str, status: int, stderr: str) -> None:
        lines = [line for line in redact(stderr).splitlines() if line.strip()]
        self.status = status
        self.stderr = "\n".join(lines)
        self.detail = next((line for line in lines if line.startswith(("fatal", "error"))), "".join(lines[-1:]))
        super().__init__(f"git {command} failed ({self.detail}); check the repository and the disk.")


class DamagedMirrorError(UnavailableError):
    """A mirror could not be read. It is no `GitError`, so that nobody takes it for a conflict or a partial clone."""


class Abandoned(Exception):
    """Whoever asked for a git command no longer needs it."""


@contextmanager
def skipping_unreadable() -> Iterator[None]:
    """Skip what can never be read, such as an old commit's pin. A fault that will pass must not change an answer."""
    try:
        yield
    except (OutageError, DamagedMirrorError):
        raise
    except UserError:
        pass
