"""A preset's command is part of the key of a build's outputs, so no comment may be in it."""

import shutil
from importlib.resources import files

import pytest

from workers import presets
from workers.presets.projects import DEFAULTS


@pytest.mark.parametrize("preset", DEFAULTS)
def test_changed_comments_leave_the_command_as_it_was(preset, tmp_path, monkeypatch):
    before = presets.build_command(preset)
    copy = shutil.copytree(files(presets), tmp_path / "presets", ignore=shutil.ignore_patterns("__pycache__"))
    for script in copy.rglob("*.*"):
        text = script.read_text().replace(" # ", " # Reworded: ").replace('."""', ', reworded."""')
        script.write_text(f"# A new comment.\n\n{text}")
    monkeypatch.setattr(presets, "files", lambda name: copy)
    monkeypatch.setattr(presets, "read_script", presets.read_script.__wrapped__)  # Past its cache.
    assert presets.build_command(preset) == before
    (copy / "driver/build.sh").write_text("exit 1\n")
    assert presets.build_command(preset) != before
