"""A real image registry on loopback."""

import contextlib
import io
import shutil
import socket
import subprocess
import tarfile

import docker.errors
import pytest

from tests.support.images import require, shell_root
from tests.support.service import until
from workers.system.processes import GuardedProcess


class Registry:
    def __init__(self, client, port):
        self.client, self.repository = client, f"localhost:{port}/tools"

    def push(self, edition):
        """Move the tag to a shell image that holds `edition` in /edition, and leave no copy in the engine."""
        root = io.BytesIO(shell_root())
        with tarfile.open(fileobj=root, mode="a") as archive:
            entry = tarfile.TarInfo("edition")
            entry.size = len(edition) + 1
            archive.addfile(entry, io.BytesIO(f"{edition}\n".encode()))
        self.client.api.import_image_from_data(root.getvalue(), self.repository, "1", changes=["ENV PATH=/bin"])
        assert "error" not in self.client.images.push(self.repository, "1")
        self.forget()
        return f"{self.repository}:1"

    def forget(self):
        """As on a machine that has never pulled from it."""
        for image in self.client.images.list(self.repository):
            with contextlib.suppress(docker.errors.NotFound):
                self.client.images.remove(image.id, force=True)


@pytest.fixture
def registry(docker_client, tmp_path):
    require(shutil.which("docker-registry"), "docker-registry is not installed; run .ci/install")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    config = tmp_path / "registry.yml"
    storage = f"{{filesystem: {{rootdirectory: {tmp_path}/registry}}}}"
    config.write_text(f"version: 0.1\nstorage: {storage}\nhttp: {{addr: '127.0.0.1:{port}'}}\n")
    server = GuardedProcess(["docker-registry", "serve", config], stdout=subprocess.DEVNULL, stderr=subprocess.STDOUT)
    made = Registry(docker_client, port)
    try:
        until(lambda: _listens(port))
        yield made
    finally:
        server.end()
        made.forget()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
