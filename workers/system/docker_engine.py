"""Reach the Docker engine, and turn its errors into ours."""

import re
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import docker
import docker.errors
import requests
from docker.models.images import Image
from docker.utils import parse_repository_tag

from workers.config.errors import UnavailableError, UnfitError, UserError
from workers.config.settings import DEFAULT_IMAGE

FAULTS = (docker.errors.DockerException, requests.RequestException)
_NO_SUCH_IMAGE = re.compile("manifest unknown|not found|denied|unauthorized|no basic auth|invalid reference", re.I)


class NoSuchImage(UnfitError):
    """The registry lacks the image, or does not let this machine have it."""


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
    if image := _local_image(client, earlier_digest) or _local_image(client, name):
        return str(image.id)
    raise UnfitError(f"The image {name} is not on this machine; build it or run `docker pull {name}`, then try again.")


def can_be_pulled(client: docker.DockerClient, name: str, earlier_digest: str | None = None) -> bool:
    """Whether the image is missing, and may be in a registry. The default one is built from our Dockerfile."""
    missing = not (_local_image(client, earlier_digest) or _local_image(client, name))
    return missing and parse_repository_tag(name)[0] != DEFAULT_IMAGE


def source_of(client: docker.DockerClient, image: str, name: str) -> str | None:
    """The reference by which another machine pulls exactly this image. One that was built by hand has none."""
    repository = parse_repository_tag(name)[0].removeprefix("docker.io/").removeprefix("library/")
    sources = client.images.get(image).attrs.get("RepoDigests") or ()
    return next((source for source in sources if source.startswith(f"{repository}@")), None)


def _local_image(client: docker.DockerClient, reference: str | None) -> Image | None:
    try:
        return client.images.get(reference) if reference else None
    except docker.errors.APIError as error:
        if not (isinstance(error, docker.errors.ImageNotFound) or "invalid reference" in str(error.explanation)):
            raise
    return None


def pull(client: docker.DockerClient, reference: str, cancelled: threading.Event) -> None:
    login = "run `docker login` (docs/operations.md says how under Compose)"
    try:
        words = _pull(client, reference, cancelled, None)
    except docker.errors.DockerException as error:
        # The helper that keeps the user's logins is missing or broken. A public image needs none.
        words, login = _pull(client, reference, cancelled, {}), f"repair Docker's credential helper ({error})"
    if _NO_SUCH_IMAGE.search(words):
        raise NoSuchImage(f"Cannot pull the image {reference} ({words}); correct its name, or {login}.")
    if words:
        raise UnavailableError(f"Cannot pull the image {reference} ({words}); check the registry, or build it here.")


def _pull(client: docker.DockerClient, reference: str, cancelled: threading.Event, login: dict[str, str] | None) -> str:
    """The engine's complaint, if it has one."""
    words = ""
    try:
        for news in client.api.pull(reference, stream=True, decode=True, auth_config=login):
            if cancelled.is_set():
                raise UnavailableError("The pull was cancelled.")
            words = news.get("error", words)
    except docker.errors.APIError as error:
        words = str(error.explanation)
    return words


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
