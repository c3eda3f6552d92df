"""The release of a package that the user's own `python` has."""

import json
import shutil
import subprocess
from collections.abc import Mapping
from contextlib import suppress

from packaging.version import Version

from bot.record.releases import Installed

_ASK = """
import importlib.metadata as metadata, json, sys
versions = {}
for name in sys.argv[1:]:
    try: versions[name] = metadata.version(name)
    except metadata.PackageNotFoundError: pass
print(json.dumps([sys.executable, versions]))
"""
_SECONDS = 30


def find_installed(name: str, plugins: Mapping[str, str]) -> tuple[Installed | None, list[str]]:
    """The release, and the extras whose plugins it has."""
    if python := shutil.which("python") or shutil.which("python3"):
        with suppress(OSError, ValueError, KeyError, subprocess.TimeoutExpired):
            asked = subprocess.run([python, "-c", _ASK, name, *plugins.values()], capture_output=True, timeout=_SECONDS)
            executable, versions = json.loads(asked.stdout)
            extras = [extra for extra, plugin in plugins.items() if plugin in versions]
            return Installed(version=str(Version(versions[name])), python=executable), extras
    return None, []
