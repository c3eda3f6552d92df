"""Reach the Docker engine, and turn its errors into ours."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import docker
import docker.errors
import requests

from config.errors import UnavailableError, UnfitError, UserError

FAULTS = (docker.errors.DockerException, requests.RequestException)


@contextmanager
def engine() -> Iterator[docker.DockerClient]:
    """A client for the engine. Its failures are raised as `UnavailableError`."""
    try:
        with closing(docker.from_env()) as client:
            yield client
    except docker.errors.APIError as error:
        raise UnavailableError(f"Docker refused a request ({error.explanation}); see the engine's log.") from None
    except FAULTS:
        raise UnavailableError(
            "Cannot reach the Docker engine; start it, give this user access to it, or correct DOCKER_HOST."
        ) from None


def find_image(client: docker.DockerClient, name: str, earlier_digest: str | None = None) -> str:
    """The id of the image to use. Tags float, so the one that earlier trials used is preferred."""
    for reference in filter(None, (earlier_digest, name)):
        try:
            return str(client.images.get(reference).id)
        except docker.errors.APIError as error:
            if not (isinstance(error, docker.errors.ImageNotFound) or "invalid reference" in str(error.explanation)):
                raise
    raise UnfitError(f"The image {name} is not on this machine; build it or run `docker pull {name}`, then try again.")


def pull_if_missing(client: docker.DockerClient, name: str) -> bool:
    """False if the registry has no such image, as on a day that a series left out."""
    try:
        client.images.get(name)
    except docker.errors.ImageNotFound:
        try:
            client.images.pull(name)
        except docker.errors.APIError as error:
            # Some engines report a missing tag as a fault of their own.
            if isinstance(error, docker.errors.NotFound) or "manifest unknown" in str(error.explanation):
                return False
            raise
    return True


def remove_containers(client: docker.DockerClient, label: str) -> None:
    """Remove every container with this label, running or not."""
    for container in client.api.containers(all=True, quiet=True, filters={"label": label}):
        # It is gone, or someone else is removing it.
        with suppress(docker.errors.APIError):
            client.api.remove_container(container["Id"], force=True, v=True)


class HostPaths:
    """Translates paths for bind mounts. The engine needs its host's, which differ if we run in a container."""

    def __init__(self, client: docker.DockerClient) -> None:
        mounts = []
        if own_id := _own_container():
            # An engine that runs inside our container does not know it, and sees our paths.
            with suppress(docker.errors.NotFound):
                mounts = client.api.inspect_container(own_id)["Mounts"]
        pairs = [(Path(mount["Destination"]), Path(mount["Source"])) for mount in mounts if mount.get("Source")]
        self._mounts = sorted(pairs, reverse=True)

    def of(self, path: Path) -> str:
        """The path as the engine's host sees it."""
        for inside, outside in self._mounts:
            if path.is_relative_to(inside):
                return str(outside / path.relative_to(inside))
        if self._mounts:
            raise UserError(f"{path} exists only inside the worker's container; put it on a volume or a bind mount.")
        return str(path)


def _own_container() -> str | None:
    with suppress(OSError):
        if found := re.search(r"/([0-9a-f]{64})/hostname /etc/hostname ", Path("/proc/self/mountinfo").read_text()):
            return found[1]
    return None
