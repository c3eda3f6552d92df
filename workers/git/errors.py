"""The ways in which a git command can fail."""

import re

from workers.config.errors import UnavailableError, UserError
from workers.config.variables import redact

# Git's words for an object or a pack that it cannot read. Some commands say so and still exit 0.
DAMAGE = re.compile(
    r"^(?:error|fatal): (?:inflate: |corrupt (?:loose|packed) |bad tree object|(?:packfile|index file) "
    r"|.*(?:is corrupt$|(?:unable to|could not) (?:read|unpack|stream) .*\b[0-9a-f]{40}\b))",
    re.MULTILINE | re.IGNORECASE,
)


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


class MissingContentError(UserError):
    """A user's own clone lists a file, and lacks its content."""


class Abandoned(Exception):
    """Whoever asked for a git command no longer needs it."""
