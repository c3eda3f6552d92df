"""XLA as a git submodule."""

import posixpath
from collections.abc import Iterator

from workers.git.snapshot import SUBMODULE, Snapshot
from workers.pins.model import Pin
from workers.pins.urls import is_xla, repository_url


def submodule_pins(snapshot: Snapshot) -> Iterator[Pin]:
    """A pin for each submodule whose path or address names XLA."""
    links = {path: entry.object_id for path, entry in snapshot.entries.items() if entry.mode == SUBMODULE}
    addresses = _addresses(snapshot) if links else {}
    for path, commit in links.items():
        address = addresses.get(path, "")
        url = repository_url(address)
        names = (posixpath.basename(path), posixpath.basename(address.rstrip("/")).removesuffix(".git"))
        if any(is_xla(name, url) for name in names):
            yield Pin(commit=commit, file=path, format="submodule", url=url)


def _addresses(snapshot: Snapshot) -> dict[str, str]:
    if not snapshot.read(".gitmodules"):
        return {}
    blob = snapshot.entries[".gitmodules"].object_id
    values = snapshot.repository.config("--no-includes", "--list", f"--blob={blob}")
    paths = {key.removesuffix(".path"): path for key, path in values.items() if key.endswith(".path")}
    return {path: values.get(f"{section}.url", "") for section, path in paths.items()}
