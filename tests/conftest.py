import gc
import os
import signal

import pytest

pytest_plugins = [
    "tests.support.bisecting",
    "tests.support.github",
    "tests.support.images",
    "tests.support.redis_server",
    "tests.support.registry",
    "tests.support.trials",
    "tests.support.threaded",
]

# The tests load many large libraries, and at Python's default the collector walks through them again and again.
gc.set_threshold(50_000)
# A shell's background job has Ctrl-C ignored, and the processes that the tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
# The search's arrays are tiny, and the idle threads that NumPy starts in every process would only spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# The stand-ins are never behind a proxy. Told so, requests does not search the environment for one at every call.
os.environ["no_proxy"] = ",".join(filter(None, [os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), "127.0.0.1"]))

_SYSTEM_PARTS = {"docker_client", "two_nodes", "three_nodes", "warm_slot"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that use real Docker, Slurm or Bazel are slow ones, but for one of each that is marked `quick`."""
    for item in items:
        if _SYSTEM_PARTS & set(item.fixturenames) and not item.get_closest_marker("quick"):
            item.add_marker(pytest.mark.slow)
