"""The builder image, made from deploy/builder.Dockerfile without an image registry or a download from GitHub."""

import contextlib
import hashlib
import io
import os
import shutil
import subprocess
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from tests.support.cli import ROOT
from tests.support.images import TOOLS, ensure_image, require

BAZEL = TOOLS / "bazel"
BASE_IMAGE = "xla-bisect-test-debian:1"
DOCKERFILE = ROOT / "deploy" / "builder.Dockerfile"


def launcher(prefix):
    """Takes Bazelisk's place, and starts the Bazel that conda-forge installed at `prefix`."""
    return f'#!/bin/sh\nJAVA_HOME={prefix}/lib/jvm LD_LIBRARY_PATH={prefix}/lib exec {prefix}/bin/bazel-real "$@"\n'


def require_bazel():
    require((BAZEL / "bin" / "bazel-real").exists(), "Bazel is not installed; run .ci/install")


def ensure_builder(client):
    tag = f"xla-bisect-test-builder:{hashlib.sha256(DOCKERFILE.read_bytes()).hexdigest()[:12]}"
    return ensure_image(client, tag, lambda: _build(client, tag))


def _build(client, tag):
    ensure_image(client, BASE_IMAGE, lambda: import_base(client))
    script = launcher("/opt/bazel").encode()
    with _serving(script) as url:
        arguments = {
            "BASE": BASE_IMAGE,
            "CLANG_VERSION": "16",
            "BAZELISK_URL": url,
            "BAZELISK_SHA256": hashlib.sha256(script).hexdigest(),
        }
        dockerfile = io.BytesIO(DOCKERFILE.read_bytes())
        client.images.build(fileobj=dockerfile, tag=tag, buildargs=arguments, network_mode="host", forcerm=True)


def import_base(client):
    require_bazel()
    require(shutil.which("debootstrap") and os.geteuid() == 0, "making the base image needs debootstrap and root")
    with tempfile.TemporaryDirectory() as folder:
        root, archive = Path(folder, "root"), Path(folder, "root.tar")
        subprocess.run(["debootstrap", "--variant=minbase", "bookworm", root], check=True)
        shutil.copytree(BAZEL / "lib", root / "opt/bazel/lib", symlinks=True, ignore=shutil.ignore_patterns(*_UNUSED))
        (root / "opt/bazel/bin").mkdir()
        shutil.copy(BAZEL / "bin" / "bazel-real", root / "opt/bazel/bin")
        subprocess.run(["tar", "-cf", archive, "--exclude=*.deb", "-C", root, "."], check=True)
        client.api.import_image_from_file(str(archive), *BASE_IMAGE.split(":"))


_UNUSED = ("*.a", "jmods", "src.zip")


@contextlib.contextmanager
def _serving(content):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(content)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/bazelisk"
        finally:
            server.shutdown()
