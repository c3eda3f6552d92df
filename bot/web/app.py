"""Everything that `xla-bisect serve` answers over HTTP."""

import gc

from redis import RedisError
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Route

from bot.github.hooks import WEBHOOK_PATH
from bot.github.webhook import webhook_route
from bot.store.format import UnreadableRecordError
from bot.web.monitoring import monitoring_routes
from bot.web.pages import page_routes, problem_page
from workers.config.settings import Settings
from workers.config.variables import Variables
from workers.queue.connection import connect


def create_app(redis_url: str, settings: Settings, variables: Variables) -> Starlette:
    """The webhook, the monitoring routes and the status pages, as one application."""
    # Hide the imported modules from the garbage collector, whose walks through them would hold up deliveries.
    gc.freeze()
    redis = connect(redis_url)
    return Starlette(
        routes=[
            _webhook(redis_url, settings, variables),
            *monitoring_routes(redis, settings),
            *page_routes(redis, settings, variables),
        ],
        exception_handlers={
            RedisError: lambda *_: PlainTextResponse("Redis is unavailable.", 503),
            UnreadableRecordError: problem_page,
            **dict.fromkeys((401, 403, 404, 413), problem_page),
        },
    )


def _webhook(redis_url: str, settings: Settings, variables: Variables) -> Route:
    if variables.webhook_secret:
        return webhook_route(redis_url, settings, variables.webhook_secret)
    refusal = PlainTextResponse("No delivery can be checked; set XLA_BISECT_WEBHOOK_SECRET and restart.", 503)
    return Route(WEBHOOK_PATH, refusal, methods=["POST"])
