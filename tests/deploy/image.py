"""The service's image, made from deploy/Dockerfile without an image registry."""

import hashlib
import io
import ssl
import tarfile
from pathlib import Path

from tests.bazel.builder import BASE_IMAGE, import_base
from tests.support.cli import ROOT
from tests.support.images import ensure_image

NAME = "xla-bisect-test-service"


def build_settings(client):
    """Compose's `build` section. The slow layers are made first and tagged, so that they outlive the test's image."""
    arguments = {"BASE": _trusting_base(client)}
    client.images.build(
        path=str(ROOT),
        dockerfile="deploy/Dockerfile",
        target="libraries",
        tag=f"{NAME}:libraries",
        buildargs=arguments,
        network_mode="host",
        forcerm=True,
    )
    return {"context": str(ROOT), "args": arguments, "network": "host"}


def _trusting_base(client):
    """Debian, with pip trusting the authorities that this machine does: its packages may come through a proxy."""
    authorities = Path(ssl.get_default_verify_paths().cafile).read_bytes()
    ensure_image(client, BASE_IMAGE, lambda: import_base(client))
    dockerfile = f"FROM {BASE_IMAGE}\nCOPY authorities.pem /etc/\nENV PIP_CERT=/etc/authorities.pem\n"
    tag = f"{NAME}-base:{hashlib.sha256(authorities + dockerfile.encode()).hexdigest()[:12]}"
    context = _archive({"Dockerfile": dockerfile.encode(), "authorities.pem": authorities})
    return ensure_image(
        client, tag, lambda: client.images.build(fileobj=context, custom_context=True, tag=tag, forcerm=True)
    )


def _archive(files):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    archive.seek(0)
    return archive
