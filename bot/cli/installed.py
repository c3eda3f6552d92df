"""What the user's own `python` has. It is asked, and never changed."""

import json
import shutil
import subprocess
from collections.abc import Mapping
from contextlib import suppress

from packaging.utils import canonicalize_name
from packaging.version import Version

from bot.record.releases import Installed
from workers.config.errors import UserError
from workers.trial import Installation

_ASK = """
import importlib.metadata as metadata, json, sys
def is_local(each):
    return bool(each.read_text("direct_url.json")) and "conda" not in (each.read_text("INSTALLER") or "")
found = [(each.metadata["Name"], each.version, is_local(each)) for each in metadata.distributions()]
print(json.dumps([sys.executable, "%d.%d" % sys.version_info[:2], [each for each in found[::-1] if each[0]]]))
"""
_SECONDS = 30
# Every environment has its own, and no test's result depends on them.
_INSTALLERS = ("pip", "uv", "xla-bisect")


def _ask() -> tuple[str, Installation, list[str]] | None:
    """The interpreter, its environment, and the packages in it that came from no index."""
    if python := shutil.which("python") or shutil.which("python3"):
        with suppress(OSError, ValueError, subprocess.TimeoutExpired):
            asked = subprocess.run([python, "-B", "-c", _ASK], capture_output=True, timeout=_SECONDS)
            executable, minor, found = json.loads(asked.stdout)
            versions = {canonicalize_name(name): version for name, version, _ in found}
            local = {canonicalize_name(name) for name, _, is_local in found if is_local}
            packages = tuple(sorted(entry for entry in versions.items() if entry[0] not in _INSTALLERS))
            return executable, Installation(python=minor, packages=packages), sorted(local - set(_INSTALLERS))
    return None


def environment_in_use() -> tuple[Installation, list[str]]:
    """As it can be made again, and the packages that are left out of that."""
    if (found := _ask()) is None:
        raise UserError("There is no `python` whose environment could be the bad end; activate it, or give --bad.")
    _, installation, local = found
    return installation.without(*local).but(whole=True), local


def find_installed(name: str, plugins: Mapping[str, str]) -> tuple[Installed | None, list[str]]:
    """The release, and the extras whose plugins it has."""
    found = _ask()
    versions = dict(found[1].packages) if found else {}
    if found is None or name not in versions:
        return None, []
    executable, installation, local = found
    beside = installation.without(name, *local)
    installed = Installed(version=str(Version(versions[name])), python=executable, beside=beside)
    extras = {plugin: extra for extra, plugin in reversed(list(plugins.items())) if plugin in versions}
    return installed, list(extras.values())
