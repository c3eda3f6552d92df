import pytest

from tests.support.bisecting import Bench

pytest_plugins = [
    "tests.support.github",
    "tests.support.images",
    "tests.support.redis_server",
    "tests.support.trials",
    "tests.support.threaded",
]


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)
