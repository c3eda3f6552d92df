"""`POST /webhook`: check the signature, store the event, answer. Nothing here calls GitHub."""

import hmac
import json
import logging
from urllib.parse import parse_qs

from redis import RedisError
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from bot.github.events import Event, MalformedError, read_event
from bot.github.hooks import ACCEPTED, IGNORED, SEEN_BEFORE, WEBHOOK_PATH
from bot.github.intake import Intake
from workers.config.settings import Settings

logger = logging.getLogger(__name__)

LARGEST_BODY = 25 * 1024 * 1024


def webhook_route(redis_url: str, settings: Settings, secret: str) -> Route:
    """The route that takes GitHub's deliveries."""
    intake = Intake(redis_url, settings)

    async def receive(request: Request) -> Response:
        try:
            body = await read_body(request, LARGEST_BODY)
        except ClientDisconnect:
            return PlainTextResponse("The body was cut short; send it again.", 400)
        if body is None:
            return PlainTextResponse("The body is over 25 MB, which GitHub never sends.", 413)
        if not _is_signed(body, request.headers.get("x-hub-signature-256", ""), secret):
            return PlainTextResponse("The signature is wrong or missing; give the hook the service's secret.", 401)
        try:
            event = read_event(request.headers.get("x-github-event", ""), _decode(body), settings)
        except MalformedError:
            return PlainTextResponse("The body is not an event of GitHub's; send it as JSON or as a form.", 400)
        if event is None:
            return PlainTextResponse(IGNORED)
        return await _store(intake, event, request.headers.get("x-github-delivery"))

    return Route(WEBHOOK_PATH, receive, methods=["POST"])


def _is_signed(body: bytes, signature: str, secret: str) -> bool:
    expected = b"sha256=" + hmac.digest(secret.encode(), body, "sha256").hex().encode()
    return hmac.compare_digest(expected, signature.encode())


async def _store(intake: Intake, event: Event, guid: str | None) -> Response:
    try:
        is_new = await intake.add(event, guid)
    except RedisError as error:
        logger.warning("Turned down %s, since Redis cannot store it (%s)", event.identity, error)
        return PlainTextResponse("Redis is unavailable; the delivery will be fetched when it is back.", 503)
    return PlainTextResponse(ACCEPTED, 202) if is_new else PlainTextResponse(SEEN_BEFORE)


async def read_body(request: Request, limit: int) -> bytes | None:
    """The request's body, or None as soon as it is known to be over `limit` bytes."""
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > limit:
        return None
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            return None
    return bytes(body)


def _decode(body: bytes) -> object:
    try:
        return json.loads(parse_qs(body.decode())["payload"][0] if body.startswith(b"payload=") else body)
    except (KeyError, ValueError, RecursionError):
        raise MalformedError from None
