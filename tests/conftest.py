pytest_plugins = ["tests.support.github", "tests.support.images", "tests.support.redis_server"]
