"""`POST /webhook`: check the signature, store the event, answer. Nothing here calls GitHub."""

import asyncio
import hmac
import json
import logging
from contextlib import suppress
from urllib.parse import parse_qs

import redis.asyncio
from redis import RedisError
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from bot.github.events import Event, MalformedError, read_event
from bot.github.inbox import ADD_SCRIPT, DUPLICATE, STORED, addition
from bot.github.recovery import CHECKED_KEY, WEBHOOK_PATH
from config.settings import Settings
from workers.connection import connect
from workers.jobs import enqueue

logger = logging.getLogger(__name__)

LARGEST_BODY = 25 * 1024 * 1024
# With its one retry, this stays inside the ten seconds that GitHub waits.
_REDIS_SECONDS = 3


def webhook_route(redis_url: str, settings: Settings, secret: str) -> Route:
    return Route(WEBHOOK_PATH, _Receiver(redis_url, settings, secret).receive, methods=["POST"])


class _Receiver:
    def __init__(self, redis_url: str, settings: Settings, secret: str) -> None:
        self._settings = settings
        self._secret = secret.encode()
        self._queue_redis = connect(redis_url)
        pool = redis.asyncio.BlockingConnectionPool.from_url(
            redis_url,
            timeout=_REDIS_SECONDS,
            socket_timeout=_REDIS_SECONDS,
            socket_connect_timeout=_REDIS_SECONDS,
            retry=Retry(NoBackoff(), 1),
        )
        self._redis = redis.asyncio.Redis(connection_pool=pool)
        self._add = self._redis.register_script(ADD_SCRIPT)
        self._outage_watch: asyncio.Task[None] | None = None

    async def receive(self, request: Request) -> Response:
        try:
            body = await _read_body(request)
        except ClientDisconnect:
            return PlainTextResponse("The body was cut short; send it again.", 400)
        if body is None:
            return PlainTextResponse("The body is over 25 MB, which GitHub never sends.", 413)
        if not self._is_signed(body, request.headers.get("x-hub-signature-256", "")):
            return PlainTextResponse("The signature is wrong or missing; give the hook the service's secret.", 401)
        try:
            event = read_event(request.headers.get("x-github-event", ""), _decode(body), self._settings)
        except MalformedError:
            return PlainTextResponse("The body is not an event of GitHub's; send it as JSON or as a form.", 400)
        if event is None:
            return PlainTextResponse("Ignored.")
        return await self._store(event, request.headers.get("x-github-delivery"))

    def _is_signed(self, body: bytes, signature: str) -> bool:
        expected = b"sha256=" + hmac.digest(self._secret, body, "sha256").hex().encode()
        return hmac.compare_digest(expected, signature.encode())

    async def _store(self, event: Event, guid: str | None) -> Response:
        try:
            outcome = await self._add(*addition(event, guid, self._settings))
        except RedisError as error:
            logger.warning("Turned down %s, since Redis cannot store it (%s)", event.identity, error)
            if self._outage_watch is None or self._outage_watch.done():
                self._outage_watch = asyncio.create_task(self._ask_for_recovery())
            return PlainTextResponse("Redis is unavailable; the delivery will be fetched when it is back.", 503)
        if outcome == STORED:
            # The event is safe by now, and the control worker also looks at the inbox by itself.
            with suppress(RedisError):
                await run_in_threadpool(enqueue, self._queue_redis, "receive")
        return PlainTextResponse("Seen before.") if outcome == DUPLICATE else PlainTextResponse("Accepted.", 202)

    async def _ask_for_recovery(self) -> None:
        while True:
            await asyncio.sleep(1)
            with suppress(RedisError):
                await self._redis.delete(CHECKED_KEY)
                return


async def _read_body(request: Request) -> bytes | None:
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > LARGEST_BODY:
        return None
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > LARGEST_BODY:
            return None
    return bytes(body)


def _decode(body: bytes) -> object:
    try:
        return json.loads(parse_qs(body.decode())["payload"][0] if body.startswith(b"payload=") else body)
    except (KeyError, ValueError, RecursionError):
        raise MalformedError from None
