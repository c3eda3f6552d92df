#!/usr/bin/env python
"""The health check of a container: `xla-bisect-health receiver|control|worker` exits 0 if that part is at work."""

import http.client
import os
import socket
import sys

from redis import Redis
from rq import Worker

from workers.config.settings import Service
from workers.queue.channel import CoordinatorEnd
from workers.queue.connection import connect


def _redis() -> Redis:
    return connect(os.environ["XLA_BISECT_REDIS_URL"])


def receiver() -> str | None:
    connection = http.client.HTTPConnection("127.0.0.1", 8080, timeout=10)
    connection.request("GET", "/healthz")
    reply = connection.getresponse()
    return None if reply.status == 200 else reply.read().decode()


def control() -> str | None:
    hosts = {listener.hostname for listener in Worker.all(_redis())}
    return None if socket.gethostname() in hosts else "It listens to no queue."


def worker() -> str | None:
    slots = CoordinatorEnd(_redis(), Service()).slots()
    own = next((slot for slot in slots if slot.name.startswith(f"{socket.gethostname()}-")), None)
    if own is None:
        return "It has not announced itself in Redis."
    if own.engine_down:
        return "It cannot reach the Docker engine."
    return "Its disk is full." if own.disk_full else None


if __name__ == "__main__":
    sys.exit({"receiver": receiver, "control": control, "worker": worker}[sys.argv[1]]())
