from contextlib import ExitStack

import pytest

from tests.github.receiver import receiver
from tests.github.rig import Rig, settings_for
from tests.github.world import World


@pytest.fixture
def make_rig(github, redis, redis_server, tmp_path):
    with ExitStack() as stack:

        def make(app=False, **sections):
            world = World(tmp_path)
            settings = settings_for(world, **sections)
            stack.enter_context(receiver(github, redis_server.url, settings))
            return Rig(github, redis, world, settings, tmp_path / "state", app)

        yield make


@pytest.fixture
def rig(make_rig):
    return make_rig()
