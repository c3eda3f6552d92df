"""`serve`: the receiver, and with it whatever of the service this machine should run."""

import logging
import os
import socket
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

import uvicorn

from bot.service.embedded_redis import EmbeddedRedis
from bot.service.served_settings import share_settings
from bot.service.stopping import stop_events
from bot.service.supervisor import Child, drain_children
from bot.web.app import create_app
from workers.config.errors import UnavailableError, UserError
from workers.config.settings import Settings
from workers.config.variables import CONTROL_SECRETS, Variables, without
from workers.queue.connection import connect, explaining_outages, require_recent
from workers.system.locks import locked

logger = logging.getLogger(__name__)


def serve(
    address: tuple[str, int], settings: Settings, config: Path | None, variables: Variables, workers: int, control: bool
) -> None:
    """Run the receiver and its child processes until a signal, starting again whatever dies."""
    drain, abort = stop_events()
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(*address))
        embedded = None if variables.redis_url else _own_redis(variables.state, stack)
        url = embedded.url if embedded else variables.redis_url or ""
        with explaining_outages(), connect(url) as redis:
            require_recent(redis)
            if control:
                share_settings(redis, settings, variables)
        env = {"XLA_BISECT_REDIS_URL": url, "XLA_BISECT_STATE": str(variables.state)}
        env |= {"XLA_BISECT_CONFIG": str(config.resolve())} if config else {}
        controllers = [Child(["worker", "--control"], os.environ | env)] if control else []
        stack.callback(drain_children, controllers, abort)
        builders = [
            Child(["worker"], without((*CONTROL_SECRETS, "XLA_BISECT_GITHUB_APP_ID")) | env) for _ in range(workers)
        ]
        stack.callback(drain_children, builders, abort)

        app = create_app(url, settings, variables)
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=3))
        web = threading.Thread(target=server.run, args=([listener],), daemon=True)
        web.start()
        logger.info("Listening on http://%s:%d, with %d build workers", address[0], listener.getsockname()[1], workers)
        while web.is_alive() and not drain.wait(0.5):
            for child in (*controllers, *builders):
                child.revive()
            if embedded and not embedded.running:
                logger.warning("The embedded Redis ended; starting it again")
                with suppress(UnavailableError):
                    embedded.start()
        logger.info("Stopping once the running trials end; a second signal stops them now")
        server.should_exit = True
        web.join()


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise UserError(f"Cannot listen on {host}:{port} ({cause}); choose another --host or --port.") from None
    # Accepted sockets inherit it. Without it, a reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _own_redis(state: Path, stack: ExitStack) -> EmbeddedRedis:
    state.mkdir(parents=True, exist_ok=True, mode=0o700)
    if not stack.enter_context(locked(state / "serve.lock", wait=False)):
        raise UserError(f"Another `xla-bisect serve` is using {state}; stop it, or set another XLA_BISECT_STATE.")
    return stack.enter_context(EmbeddedRedis(state))
