"""The stand-in's HTTP server, and the handle through which it is driven."""

import json
import secrets
import ssl
import threading
from contextlib import suppress
from dataclasses import replace
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Self
from urllib.parse import parse_qsl, unquote, urlsplit

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from demo.github.deliveries import Delivery, Events
from demo.github.exchange import Call, Refusal, Reply
from demo.github.faults import Fault, Quota
from demo.github.routes import answer
from demo.github.site import Site
from demo.github.state import APP_ID, APP_USER, BOT_USER, Repo, Token


class StandIn:
    """
    with StandIn() as github:
        pull = github.add_repo("acme/plugin").open_pull(base, head)
        ...  # start the service with `github.variables()`, and set `github.site.webhook_url`
        github.send(github.events.comment(pull, "/bisect"))
        ...  # watch `pull.bot_comments`
    """

    def __init__(self) -> None:
        self._server = _Server(self)
        self._lock = threading.Lock()
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.secret = secrets.token_hex(16)
        self.token = f"ghp_{secrets.token_hex(18)}"
        self.site = Site(self.url, tokens={self.token: Token(BOT_USER)})
        self.events = Events(self.site.shapes)
        self.faults: list[Fault] = []
        self.quota: Quota | None = None
        self.exchanges: list[tuple[Call, Reply | None]] = []

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def variables(self, app: bool = False) -> dict[str, str]:
        """The environment variables that point the service here."""
        common = {"XLA_BISECT_GITHUB_URL": self.url, "XLA_BISECT_WEBHOOK_SECRET": self.secret}
        if not app:
            return common | {"XLA_BISECT_GITHUB_TOKEN": self.token}
        encoding, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
        key = _app_key().private_bytes(encoding, form, serialization.NoEncryption()).decode()
        return common | {"XLA_BISECT_GITHUB_APP_ID": str(APP_ID), "XLA_BISECT_GITHUB_APP_KEY": key}

    def add_repo(self, name: str) -> Repo:
        with self._lock:
            return self.site.repos.setdefault(name, Repo(name))

    def send(self, delivery: Delivery, form: bool = False) -> int:
        """Deliver once, as GitHub does, and list the attempt in the deliveries API. Returns the status."""
        self.site.attempts.append(attempt := delivery.attempt(self.site.webhook_url, self.secret, form))
        return attempt.status

    def use_tls(self, certificate: Path) -> None:
        """Before it starts: serve HTTPS, with the key and the certificate in that file."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate)
        self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.url = self.site.url = self.url.replace("http:", "https:")

    def expire_app_tokens(self) -> None:
        with self._lock:
            self.site.tokens = {text: token for text, token in self.site.tokens.items() if token.user != APP_USER}

    def exchange(self, call: Call) -> Reply | None:
        """None stands for a connection that is closed without a reply."""
        with self._lock:
            fault = next((fault for fault in self.faults if fault.hits(call)), None)
            reply = self._misbehave(call, fault) if fault else self._answer(call)
            self.exchanges.append((call, reply))
            return reply

    def _misbehave(self, call: Call, fault: Fault) -> Reply | None:
        fault.times -= 1
        if fault.kind == "taken_unanswered":
            self._answer(call)
        refusal = fault.refusal()
        return refusal.reply if refusal else None

    def _answer(self, call: Call) -> Reply:
        try:
            self._authenticate(call)
            quota = self.quota.spend() if self.quota and call.authorization else {}
            reply = answer(self.site, call)
        except Refusal as refusal:
            return refusal.reply
        return replace(reply, headers=reply.headers | quota)

    def _authenticate(self, call: Call) -> None:
        credential = call.authorization.partition(" ")[2]
        if call.path.startswith("/app") or call.path.endswith("/installation"):
            try:
                jwt.decode(credential, _app_key().public_key(), algorithms=["RS256"], issuer=str(APP_ID))
            except jwt.PyJWTError:
                raise Refusal(401, "A JSON web token could not be decoded") from None
            return
        call.token = self.site.tokens.get(credential)
        if call.token is None and (credential or call.method != "GET"):
            raise Refusal(401, "Bad credentials")


@cache
def _app_key() -> rsa.RSAPrivateKey:
    """One for all stand-ins of a process, since making it is slow."""
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


class _Server(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, stand_in: StandIn) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.stand_in = stand_in


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def _serve(self) -> None:
        # A client may be killed at any point of its request.
        with suppress(ConnectionError, json.JSONDecodeError):
            if reply := self.server.stand_in.exchange(self._read()):
                self._write(reply)

    do_GET = do_POST = do_PATCH = do_DELETE = _serve  # noqa: N815

    def _read(self) -> Call:
        address, length = urlsplit(self.path), int(self.headers.get("Content-Length", 0))
        body = json.loads(self.rfile.read(length)) if length else {}
        query = dict(parse_qsl(address.query))
        return Call(self.command, unquote(address.path), query, body, self.headers.get("Authorization", ""))

    def _write(self, reply: Reply) -> None:
        content = json.dumps(reply.body).encode() if reply.schema else reply.body or b""
        kind = "application/json; charset=utf-8" if reply.schema else "text/plain"
        self.send_response(reply.status)
        for name, value in (reply.headers | {"Content-Type": kind, "Content-Length": str(len(content))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, format: str, *args: object) -> None:
        """Requests are kept in `StandIn.exchanges` instead of being printed."""
