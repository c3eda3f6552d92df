"""Runs in a new environment: reports what it holds, and has its Python load the hook. Needs only Python 3.8."""

import hashlib
import json
import os
import re
import sys
import sysconfig
from importlib import metadata
from pathlib import Path

package, report, hook, environment, cache = sys.argv[1:]
site = Path(sysconfig.get_paths()["purelib"])
found = {re.sub(r"[-_.]+", "-", each.metadata["Name"]).lower(): each for each in metadata.distributions()}
# A package that came from a file, as the project's own wheel does, cannot be asked of an index again.
versions = {name: each.version for name, each in found.items() if not each.read_text("direct_url.json")}
version_file = site / package.replace("-", "_") / "version.py"
stamp = re.search(r"_git_hash\b.*= *['\"]([0-9a-f]{40})", version_file.read_text() if version_file.is_file() else "")
installed = {
    "python": f"{sys.version_info[0]}.{sys.version_info[1]}",
    "packages": sorted(versions.items()),
    "stamp": stamp and stamp[1],
}
Path(report).write_text(json.dumps(installed))
(site / "xla_bisect.pth").write_text(f"{hook}\nimport xla_bisect_hook\n")


def share_bytecode(folder: Path, key: str) -> None:
    """Compiling jax anew would double a short test's time, so environments share what is compiled from equal files."""
    shared, link = Path(cache, hashlib.sha256(key.encode()).hexdigest()[:16]), Path(f"{environment}.bytecode{folder}")
    if not os.path.lexists(link):
        shared.mkdir(parents=True, exist_ok=True)
        os.utime(shared)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(shared)


share_bytecode(Path(os.__file__).parent, os.__file__ + sys.version)
for each in found.values():
    # A wheel's RECORD has the hashes of its files, so one that was rebuilt under its old version counts as new.
    listed = [line for line in (each.read_text("RECORD") or "").splitlines() if ".py,sha" in line and line[0] != "."]
    for top in {line.partition("/")[0] for line in listed if "/" in line.partition(",")[0]}:
        for place in (environment, f"{environment}.clean"):
            share_bytecode(place / site.relative_to(sys.prefix) / top, "".join([top, sys.version, *listed]))
