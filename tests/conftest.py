pytest_plugins = [
    "tests.support.bisecting",
    "tests.support.github",
    "tests.support.images",
    "tests.support.redis_server",
    "tests.support.trials",
    "tests.support.threaded",
]
