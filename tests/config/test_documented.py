import re
from pathlib import Path

from workers.config import settings
from workers.config.loading import load_settings

ROOT = Path(__file__).parents[2]


def test_the_example_loads():
    assert load_settings(ROOT / "config/example.toml").repos["pytorch/xla"].axes["cuda"][-1] == "default"


def test_every_key_is_in_the_docs():
    documented = set(re.findall(r"`\[?(\w+)", (ROOT / "docs/configuration.md").read_text()))
    keys = {name for section in settings.Section.__subclasses__() for name in section.model_fields}
    assert keys - documented == set()
