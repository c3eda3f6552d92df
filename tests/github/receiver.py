"""The webhook route alone, served over HTTP from a thread."""

import socket
import threading
from contextlib import contextmanager

import uvicorn
from starlette.applications import Starlette

from bot.github.webhook import webhook_route


@contextmanager
def receiver(github, redis_url, settings):
    app = Starlette(routes=[webhook_route(redis_url, settings, github.secret)])
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        github.site.webhook_url = f"http://127.0.0.1:{listener.getsockname()[1]}/webhook"
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield github.site.webhook_url
        finally:
            server.should_exit = server.force_exit = True
            thread.join()
