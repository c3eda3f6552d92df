"""A private, real Redis for one test."""

import pytest

from bot.service.embedded_redis import EmbeddedRedis
from workers.queue.connection import connect


@pytest.fixture
def redis_server(tmp_path):
    with EmbeddedRedis(tmp_path / "redis-state") as server:
        yield server


@pytest.fixture
def redis(redis_server):
    with connect(redis_server.url) as client:
        yield client
