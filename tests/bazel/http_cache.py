"""A remote cache on loopback that takes uploads and never has a hit."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.answer(self.server.status)

    def do_PUT(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.server.uploads.append(self.path)
        self.answer(200)

    def log_message(self, *_):
        pass

    def answer(self, status):
        self.server.on_request()
        self.server.keys.append(self.headers["x-api-key"])
        self.send_response(status if self.headers["x-api-key"] == self.server.key else 401)
        self.send_header("Content-Length", "0")
        self.end_headers()


@contextmanager
def http_cache():
    """Answers every download with `status`, and 401 without its `key`. It records `uploads`, and the `keys` it saw."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as running:
        running.status, running.uploads, running.url = 404, [], f"http://127.0.0.1:{running.server_port}"
        running.key, running.keys, running.on_request = None, [], lambda: None
        threading.Thread(target=running.serve_forever, daemon=True).start()
        yield running
        running.shutdown()
