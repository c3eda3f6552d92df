import pytest

from tests.bazel.builder import BAZEL, ensure_builder, launcher, require_bazel
from tests.bazel.http_cache import http_cache
from tests.bazel.slot import STAND_IN, Slot
from tests.bazel.workspaces import XLA


@pytest.fixture(scope="session")
def builder_image(docker_client):
    return ensure_builder(docker_client)


@pytest.fixture(scope="session")
def warm_slot(tmp_path_factory):
    """Real Bazel. It takes seconds to start, so it ignores `shutdown` until the last test has used it."""
    require_bazel()
    ignore_shutdown = '[ "$2" != shutdown ] || [ -n "$REALLY" ] || exit 0\n'
    slot = Slot(tmp_path_factory.mktemp("slot"), ignore_shutdown + launcher(BAZEL))
    yield slot
    slot.check_out(XLA)
    slot.run("bazel --bazelrc=$XLA_BISECT_OUT/bazelrc shutdown", REALLY="1")


@pytest.fixture
def stand_in_slot(tmp_path):
    """Bazel only records its arguments."""
    slot = Slot(tmp_path, STAND_IN)
    slot.check_out(XLA)
    return slot


@pytest.fixture
def slot(warm_slot):
    warm_slot.check_out(XLA)
    return warm_slot


@pytest.fixture
def server():
    with http_cache() as running:
        yield running
