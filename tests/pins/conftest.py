import pytest

from tests.pins.samples import consumer
from workers.pins import find_pin


@pytest.fixture
def pin_of(tmp_path_factory):
    return lambda files, rule=None: find_pin(*consumer(tmp_path_factory.mktemp("consumer"), files), rule)
