"""Everything that `xla-bisect serve` answers over HTTP."""

import gc
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from redis import RedisError
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from bot.github.recovery import WEBHOOK_PATH
from bot.github.webhook import webhook_route
from bot.store.format import UnreadableRecordError
from bot.web.monitoring import monitoring_routes
from bot.web.pages import page_routes, problem_page
from config.settings import Settings
from config.variables import Variables
from workers.queue.connection import connect


def create_app(redis_url: str, settings: Settings, variables: Variables) -> Starlette:
    redis = connect(redis_url)
    return Starlette(
        routes=[
            _webhook(redis_url, settings, variables),
            *monitoring_routes(redis, settings),
            *page_routes(redis, settings, variables),
        ],
        lifespan=_lifespan,
        exception_handlers={
            RedisError: _redis_is_down,
            UnreadableRecordError: problem_page,
            **dict.fromkeys((401, 403, 404, 413), problem_page),
        },
    )


@asynccontextmanager
async def _lifespan(_: Starlette) -> AsyncIterator[None]:
    # Otherwise each full collection walks every imported module, and holds up all deliveries meanwhile.
    gc.freeze()
    yield


def _webhook(redis_url: str, settings: Settings, variables: Variables) -> Route:
    if variables.webhook_secret:
        return webhook_route(redis_url, settings, variables.webhook_secret)
    refusal = PlainTextResponse("No delivery can be checked; set XLA_BISECT_WEBHOOK_SECRET and restart.", 503)
    return Route(WEBHOOK_PATH, refusal, methods=["POST"])


def _redis_is_down(_: Request, __: Exception) -> Response:
    return PlainTextResponse("Redis is unavailable.", 503)
