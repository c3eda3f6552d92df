"""Which hosted repository a local clone is."""

import re

from workers.git.repository import Repository
from workers.pins.urls import repository_url

_HOSTED = re.compile(r"https://[^/]+/([A-Za-z0-9][A-Za-z0-9._-]*/[A-Za-z0-9._-]+)")


def remote_url(repository: Repository) -> str | None:
    """The address of `origin`, or else of the first remote, if it is OWNER/NAME on some host."""
    addresses = repository.config("--local", "--get-regexp", r"^remote\..*\.url$")
    url = repository_url(addresses.get("remote.origin.url") or next(iter(addresses.values()), ""))
    return url if url and _HOSTED.fullmatch(url) else None


def remote_name(repository: Repository) -> str | None:
    """The OWNER/NAME in `remote_url`."""
    url = remote_url(repository)
    return "/".join(url.split("/")[-2:]) if url else None
