"""The webhook route alone, served over HTTP from a thread."""

from contextlib import contextmanager

from starlette.applications import Starlette

from bot.github.webhook import webhook_route
from tests.support.served import served


@contextmanager
def receiver(github, redis_url, settings):
    with served(Starlette(routes=[webhook_route(redis_url, settings, github.secret)])) as address:
        github.site.webhook_url = f"{address}/webhook"
        yield github.site.webhook_url
