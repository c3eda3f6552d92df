import pytest

from tests.bazel.builder import ensure_builder


@pytest.fixture(scope="session")
def builder_image(docker_client):
    return ensure_builder(docker_client)
