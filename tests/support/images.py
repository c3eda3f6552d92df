"""A real Docker engine, and images for it that need no registry."""

import contextlib
import fcntl
import io
import os
import shutil
import subprocess
import tarfile
from pathlib import Path

import docker
import pytest

TOOLS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "xla-bisect-tests")
SHELL_IMAGE = "xla-bisect-test-shell:1"


def require(condition, reason):
    """Skip where a system part is missing, except in CI, which must run everything."""
    if condition:
        return
    if os.environ.get("CI") == "true":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


@pytest.fixture(scope="session")
def docker_client():
    try:
        client = docker.from_env(timeout=300)
        client.ping()
    except (docker.errors.DockerException, OSError):
        client = None
    require(client, "no Docker engine is running")
    with contextlib.closing(client):
        yield client


@pytest.fixture(scope="session")
def shell_image(docker_client):
    """The tag of an image with BusyBox's shell and utilities."""
    return ensure_image(docker_client, SHELL_IMAGE, lambda: import_image(docker_client, SHELL_IMAGE, shell_root()))


def ensure_image(client, tag, make):
    """Call `make` unless the image exists. Parallel test processes wait for the one that makes it."""
    TOOLS.mkdir(parents=True, exist_ok=True)
    with (TOOLS / f"{tag.partition(':')[0]}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            client.images.get(tag)
        except docker.errors.ImageNotFound:
            make()
    return tag


def import_image(client, tag, root):
    repository, _, version = tag.partition(":")
    client.api.import_image_from_data(root, repository, version, changes=["ENV PATH=/usr/local/bin:/usr/bin:/bin"])


def shell_root(programs=()):
    """A root file system as a tar archive: BusyBox, and the shared libraries that it and `programs` need."""
    busybox = shutil.which("busybox")
    require(busybox, "busybox is not installed; run .ci/install")
    applets = subprocess.run([busybox, "--list"], check=True, capture_output=True, text=True).stdout.split()
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w", dereference=True) as root:
        for folder, mode in {"bin": 0o755, "etc": 0o755, "usr": 0o755, "tmp": 0o1777}.items():
            root.addfile(_entry(folder, type=tarfile.DIRTYPE, mode=mode))
        root.addfile(_entry("usr/bin", type=tarfile.SYMTYPE, linkname="../bin"))
        root.add(busybox, "bin/busybox")
        for applet in sorted(set(applets) - {"busybox"}):
            root.addfile(_entry(f"bin/{applet}", type=tarfile.SYMTYPE, linkname="busybox"))
        for library in sorted({path for program in (busybox, *programs) for path in _libraries(program)}):
            root.add(library)
    return archive.getvalue()


def _entry(name, **fields):
    entry = tarfile.TarInfo(name)
    for field, value in fields.items():
        setattr(entry, field, value)
    return entry


def _libraries(program):
    listing = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
    return [word for word in listing.split() if word.startswith("/")]
