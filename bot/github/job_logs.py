"""Download the log of a job in GitHub Actions, to disk and within the limit."""

import logging
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import requests
from github.Repository import Repository
from github.Requester import Requester

from bot.github.client import GONE, TIMEOUT_SECONDS, GitHubDownError, explained, unless_refused

logger = logging.getLogger(__name__)

_CHUNK_BYTES = 1 << 16
_HASH = re.compile("[0-9a-f]{7,40}")


@contextmanager
def job_log(api: Repository, job: int, limit_mb: float) -> Iterator[BinaryIO | None]:
    """The job's log in a temporary file. None if it has expired, may not be read, or is over the limit."""
    address = None
    with unless_refused():
        address = api.requester.requestJsonAndCheck("GET", f"{api.url}/actions/jobs/{job}/logs")[0].get("location")
    with tempfile.TemporaryFile() as file:
        complete = address is not None and _download(address, file, int(limit_mb * 2**20))
        if not complete:
            logger.warning("The log of job %d is gone, closed to the bot, or over limits.log_mb", job)
        file.seek(0)
        yield file if complete else None


def _download(address: str, file: BinaryIO, limit: int) -> bool:
    # The link is signed and leads to another host, which gets no credential: not even one from ~/.netrc.
    with explained(), requests.get(address, stream=True, timeout=TIMEOUT_SECONDS, auth=Requester.noopAuth) as reply:
        if reply.status_code in GONE:
            return False
        if not reply.ok:
            raise GitHubDownError(f"answered {reply.status_code} for a job's log")
        for chunk in reply.iter_content(_CHUNK_BYTES):
            if file.tell() + len(chunk) > limit:
                return False
            file.write(chunk)
    return True


def find_commit(log: BinaryIO, pattern: str) -> str | None:
    """The first hash that `pattern` reads from a line."""
    expression = re.compile(pattern)
    log.seek(0)
    while line := log.readline(_CHUNK_BYTES):
        match = expression.search(line.decode(errors="replace").rstrip())
        if match and _HASH.fullmatch(commit := (match[1] or "").lower()):
            return commit
    return None
