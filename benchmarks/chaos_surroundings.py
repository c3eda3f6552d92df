"""Stand-ins for what surrounds a worker, each of which can be broken without harm to the machine."""

import base64
import os
import select
import shutil
import socket
import socketserver
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Self


class SocketProxy(socketserver.ThreadingUnixStreamServer):
    """A Unix socket in front of another. While it is cut, the server behind it runs on undisturbed."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, target: str) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="proxy-"))
        super().__init__(str(self._folder / "socket"), socketserver.BaseRequestHandler)
        self.url = f"unix://{self._folder}/socket"
        self.down = False
        self._target = target.removeprefix("unix://")
        self._clients: set[socket.socket] = set()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()
        shutil.rmtree(self._folder)

    def drop_connections(self) -> None:
        for client in list(self._clients):
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    @contextmanager
    def cut(self) -> Iterator[None]:
        self.down = True
        self.drop_connections()
        try:
            yield
        finally:
            self.down = False

    def finish_request(self, request: socket.socket | tuple[bytes, socket.socket], client_address: object) -> None:
        assert isinstance(request, socket.socket)
        self._clients.add(request)
        with suppress(OSError), socket.socket(socket.AF_UNIX) as server:
            server.connect(self._target)
            other = {request: server, server: request}
            while not self.down and (data := (source := select.select(other, [], [])[0][0]).recv(1 << 16)):
                other[source].sendall(data)
        self._clients.discard(request)


def engine_proxy() -> SocketProxy:
    return SocketProxy(os.environ.get("DOCKER_HOST", "/var/run/docker.sock"))


class GitServer(ThreadingHTTPServer):
    """Serves the repositories in a folder over HTTP on the loopback, to whoever `admits` lets in."""

    def __init__(self, root: Path, admits: Callable[[str], bool] = lambda token: True) -> None:
        super().__init__(("127.0.0.1", 0), _GitHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.root, self.admits = root, admits
        self.tokens_seen: set[str] = set()
        self.packs_to_cut = 0
        self.outage: int | None = None
        """The status with which every request is answered."""
        self.flowing = threading.Event()
        """Cleared, it holds every transfer of objects."""
        self.flowing.set()
        self.transferring = threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.flowing.set()
        self.shutdown()
        self.server_close()


class _GitHandler(BaseHTTPRequestHandler):
    server: GitServer

    def _serve(self) -> None:
        credentials = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic "))
        token = credentials.decode().partition(":")[2]
        self.server.tokens_seen.add(token)
        with suppress(ConnectionError):
            if status := self.server.outage:
                self.send_error(status)
            elif self.server.admits(token):
                self._answer(*self._backend().split(b"\r\n\r\n", 1))
            else:
                self.send_error(401)

    do_GET = do_POST = _serve  # noqa: N815

    def _backend(self) -> bytes:
        path, _, query = self.path.partition("?")
        env = {f"HTTP_{name.upper().replace('-', '_')}": value for name, value in self.headers.items()} | {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.server.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
        }
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        return subprocess.run(["git", "http-backend"], input=body, env=env, capture_output=True, check=False).stdout

    def _answer(self, head: bytes, body: bytes) -> None:
        self.wfile.write(b"HTTP/1.0 200 OK\r\n%s\r\nContent-Length: %d\r\n\r\n" % (head, len(body)))
        if b"packfile\n" in body:
            self.server.transferring.set()
            self.server.flowing.wait()
            if self.server.packs_to_cut > 0:
                self.server.packs_to_cut -= 1
                body = body[: len(body) // 2]
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """Nothing is printed."""


@contextmanager
def small_disk(folder: Path, megabytes: int) -> Iterator[bool]:
    """A file system of its own at `folder`. Yields False where this user may not mount one."""
    folder.mkdir(parents=True)
    command = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m,mode=700", "tmpfs", str(folder)]
    mounted = subprocess.run(command, capture_output=True, check=False).returncode == 0
    try:
        yield mounted
    finally:
        if mounted:
            subprocess.run(["umount", "--lazy", str(folder)], check=True)


@contextmanager
def filled(disk: Path) -> Iterator[None]:
    assert disk.is_mount(), "Only a disk of our own may be filled"
    ballast = disk / "ballast"
    with suppress(OSError), ballast.open("wb", buffering=0) as file:
        while True:
            file.write(bytes(1 << 20))
    try:
        yield
    finally:
        ballast.unlink(missing_ok=True)
